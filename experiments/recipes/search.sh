# The thesis's hyperparameter search, at the size of `quick`: optimiser, dropout, hinge loss and stack items.
#   --seeds LIST   comma-separated seeds (default: 1,2,3)
#   --corpus DIR   skip preprocessing: copy another OUT/corpus, or use the published trees with `published`

option --seeds SEEDS 1,2,3
wikitext

# Each sweep changes one setting of the first. Adam's learning rate does not suit AdaGrad or SGD, which try two each.
common=(--preset small --seed "$SEEDS")
sweep tlm tlm "${common[@]}"
sweep adagrad tlm "${common[@]}" --optimiser adagrad --rate 0.03,0.1
sweep sgd tlm "${common[@]}" --optimiser sgd --rate 1,10
sweep dropout tlm "${common[@]}" --dropout 0.1,0.3
sweep hinge tlm "${common[@]}" --parser-loss hinge
sweep stack tlm "${common[@]}" --stack 1,3
sweep_table
report
