# Evaluate trained runs on BLiMP, SyntaxGym and Natural Stories' reading times.
#   RUN_DIRECTORY...          baseline or TLM runs, which are only read; names that differ only in _seed=N are averaged
#   --particles LIST          comma-separated particle counts for a TLM on SyntaxGym and the reading times
#                             (default: 10,100,1000); the plots show each, and the main tables use the largest
#   --pair-particles N        the particle count for a TLM on the minimal pairs (default: 100)
# These options replace a downloaded data set. An empty value, as in --pairs '', omits that evaluation.
#   --pairs PATH              minimal pairs, instead of BLiMP
#   --suites PATH             SyntaxGym suites, instead of Hu et al.'s
#   --reading-times FILE      a table with the columns word, item, zone and meanItemRT, instead of Natural Stories
#   --frequency-text FILE     the text in which word frequencies are counted, instead of WikiText-2's training set
# OUT/raw has a row for each pair, item and word. `publish` does not copy it: Natural Stories is CC BY-NC-SA.

blimp=$DATA/blimp syntaxgym=$DATA/syntaxgym
natural_stories=$DATA/natural-stories/processed_wordinfo.tsv wikitext=$DATA/wikitext-2-raw/wiki.train.raw
option --particles PARTICLES 10,100,1000
option --pair-particles PAIR_PARTICLES 100
option --pairs PAIRS "$blimp"
option --suites SUITES "$syntaxgym"
option --reading-times READING_TIMES "$natural_stories"
option --frequency-text FREQUENCY_TEXT "$wikitext"
for argument in "${ARGUMENTS[@]}"; do
    if [[ $argument == -* ]]; then ARGUMENTS=("$argument") && return; fi # the runner reports the unknown option
done
((${#ARGUMENTS[@]})) || exit_with_error "probe needs at least one RUN_DIRECTORY, such as runs/quick/tlm-mlp"
[[ $PARTICLES =~ ^[1-9][0-9]*(,[1-9][0-9]*)*$ ]] ||
    exit_with_error "--particles is '$PARTICLES', expected positive integers separated by commas"
[[ $PAIR_PARTICLES =~ ^[1-9][0-9]*$ ]] ||
    exit_with_error "--pair-particles is '$PAIR_PARTICLES', expected a positive integer"
[[ $PAIRS$SUITES$READING_TIMES ]] || exit_with_error "--pairs, --suites and --reading-times are empty, expected a path"
[[ $FREQUENCY_TEXT || ! $READING_TIMES ]] || exit_with_error "--frequency-text is empty, expected a file"
mapfile -t particle_counts < <(tr , '\n' <<<"$PARTICLES" | sort -nu)
own_table=$READING_TIMES
if [[ $READING_TIMES == "$natural_stories" ]]; then own_table=; fi
plan=$("$PYTHON" -Pm experiments.probe.plan "$OUT" "$own_table" "${ARGUMENTS[@]}")
ARGUMENTS=() table_suffix=tsv
if [[ ${READING_TIMES,,} =~ \.csv(\.gz)?$ ]]; then table_suffix=csv; fi

if [[ $PAIRS == "$blimp" ]]; then download blimp; fi
if [[ $SUITES == "$syntaxgym" ]]; then download syntaxgym; fi
if [[ $READING_TIMES == "$natural_stories" ]]; then download natural-stories; fi
if [[ $READING_TIMES && $FREQUENCY_TEXT == "$wikitext" ]]; then download wikitext-2-raw; fi

# run_model STEM COMMAND INPUT PARTICLE_COUNT [STAGE_OPTION...] -- [OPTION...]: run COMMAND of the current run on INPUT
run_model() {
    local stem=$1 command=$2 input=$3 particle_options=() stage_options=()
    if [[ $model == tlm ]]; then particle_options=(--particles "$4"); fi
    shift 4
    while [[ $1 != -- ]]; do stage_options+=("$1") && shift; done
    stage "$name/$stem" --needs "$directory"/{best.npz,vocabulary.json} "$input" "${stage_options[@]}" --cpus "$CPUS" \
        -- python -Pm "$model.$command" "$directory" "$input" "${particle_options[@]}" "${@:2}"
}

while IFS= read -r name && read -r model && IFS= read -r directory; do
    RUN_NAMES+=("$name")
    raw=$OUT/raw/$name counts=("") tables=() count_options=()
    if [[ $model == tlm ]]; then counts=("${particle_counts[@]}") count_options=(--particles "${counts[@]}"); fi
    results=(${PAIRS:+pairs} ${READING_TIMES:+reading-times})
    for count in "${counts[@]}"; do results+=(${SUITES:+"syntaxgym${count:+-$count}"}); done
    stage "$name/describe" --needs "$directory"/{best.npz,run.json} --stdout "$OUT/$name/probe.json" -- \
        python -Pm experiments.probe.describe "$directory" --pair-particles "$PAIR_PARTICLES" --results "${results[@]}"
    for count in "${counts[@]}"; do
        suffix=${count:+-$count}
        if [[ $SUITES ]]; then
            run_model "syntaxgym$suffix" syntaxgym "$SUITES" "$count" --stdout "$OUT/$name/syntaxgym$suffix.json" \
                --makes "$raw/syntaxgym$suffix.tsv" -- --item-scores "$raw/syntaxgym$suffix.tsv"
        fi
        if [[ $READING_TIMES ]]; then
            tables+=("$raw/surprisal$suffix.$table_suffix")
            run_model "surprisal$suffix" surprisal "$READING_TIMES" "$count" --stdout "${tables[-1]}" \
                -- --column word --group item --order zone --predictors
        fi
    done
    if [[ $READING_TIMES ]]; then
        inputs=("$READING_TIMES" "$FREQUENCY_TEXT" "${tables[@]}")
        stage "$name/reading-times" --needs "${inputs[@]}" --stdout "$OUT/$name/reading-times.json" -- \
            python -Pm experiments.probe.reading_times "${inputs[@]}" "${count_options[@]}"
    fi
    if [[ $PAIRS ]]; then
        run_model pairs pairs "$PAIRS" "$PAIR_PARTICLES" --stdout "$OUT/$name/pairs.json" --makes "$raw/pairs.tsv" \
            -- --pair-scores "$raw/pairs.tsv"
    fi
done <<<"$plan"
report
