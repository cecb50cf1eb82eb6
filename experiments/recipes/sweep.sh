# A grid of options and seeds for any model, summarised in OUT/sweep.md and OUT/sweep.csv.
#   sweep MODEL --train FILE --dev FILE [--test FILE] [options of MODEL.train]
# Comma-separated values define the grid, and a switch takes on,off:  --rate 1e-3,4e-3 --tied on,off --seed 1,2,3

option --train TRAIN ""
option --dev DEV ""
option --test TEST ""
[[ $TRAIN && $DEV && ${ARGUMENTS[0]:--} != -* ]] || exit_with_error "sweep needs MODEL, --train FILE and --dev FILE"

sweep "${ARGUMENTS[0]}" "${ARGUMENTS[@]}"
ARGUMENTS=()
sweep_table
