# shellcheck shell=bash
# The functions and variables that recipes use; see docs/recipes.md. No stage is executed here: each function emits
# stage definitions for runner/recipe.py, which calls this file as
#     bash library.sh PYTHON RECIPE_FILE OUT DATA CPUS RANKS [the recipe's own options]
set -euo pipefail
exec 3>&1 >&2 # records go to descriptor 3, so that a recipe can write to stdout

PYTHON=$1 RECIPE_FILE=$2 OUT=$3 DATA=$4 CPUS=$5 RANKS=$6
ARGUMENTS=("${@:7}")
MEMORY=4 TIME=4:00:00 # MEMORY is in gigabytes per process; a training job is requeued when it reaches TIME
TRAIN=$OUT/corpus/train.conllu DEV=$OUT/corpus/dev.conllu TEST=$OUT/corpus/test.conllu
RUN_NAMES=() SWEEP_RUNS=() ARRAY_NAME=
declare -A FORMAT_OPTIONS=() # the values of --format and --column in each `train` call, by RUN/OPTION
MANIFEST_HEADER=$'{\n "generated_files": ' # of the files that experiments/outputs.py writes

# The training options of the small models in `quick`, except that a TLM has no --residual unless that is added.
# shellcheck disable=SC2034
SMALL=(--preset small --no-residual)

# The --clip that the preset gives a model without a parser, whose gradient is three times as large as a TLM's.
# shellcheck disable=SC2034
WITHOUT_PARSER=(--clip 0.75)

# Evaluation options for a TLM-LSTM. Distinct generator histories cannot share a softmax, so scoring costs nearly one
# softmax per particle.
# shellcheck disable=SC2034
FEWER_PARTICLES=(--particles 32)

# emit_record FIELD...: write the field count and the fields, each NUL-terminated
emit_record() { printf '%s\0' $# "$@" >&3; }

# exit_with_error MESSAGE: report a usage error
exit_with_error() {
    echo "error: $*"
    exit 2
}

# option --NAME VARIABLE DEFAULT: set VARIABLE from the command line
option() {
    emit_record option "$1"
    local _value=$3 _remaining=() _name=$1 _variable=$2
    set -- "${ARGUMENTS[@]}"
    while (($#)); do
        if [[ $1 == "$_name" ]]; then
            (($# > 1)) || exit_with_error "$_name has no value, expected one argument"
            _value=$2
            shift
        else
            _remaining+=("$1")
        fi
        shift
    done
    ARGUMENTS=("${_remaining[@]}")
    printf -v "$_variable" %s "$_value"
}

# switch --NAME VARIABLE: set VARIABLE to 1 if the command line has --NAME, and otherwise to the empty string
switch() {
    emit_record option "$1"
    local _value='' _remaining=() _argument
    for _argument in "${ARGUMENTS[@]}"; do
        if [[ $_argument == "$1" ]]; then _value=1; else _remaining+=("$_argument"); fi
    done
    ARGUMENTS=("${_remaining[@]}")
    printf -v "$2" %s "$_value"
}

# stage NAME [--needs PATH...] [--makes PATH...] [--stdout FILE] [...] -- COMMAND...
stage() { emit_record stage "$1" --memory "$MEMORY" --time "$TIME" --array="$ARRAY_NAME" "${@:2}"; }

# download DATA_SET...
download() { emit_record download "$@"; }

# treebank DIRECTORY|NAME: check a UD treebank, and set TREEBANK_DIRECTORY and TREEBANK_FILES (train, dev and test).
# A NAME that is not a directory is downloaded. If parts must be joined or a split held out, a stage writes OUT/splits.
treebank() {
    local directory=$1 paths=
    if [[ ! -e $1 && ${1%/} =~ ^UD_[[:alnum:]_]+-[[:alnum:]_]+$ ]]; then
        directory=$DATA/${1%/}
        download "${1%/}" # the runner evaluates the recipe again after the download
    fi
    if [[ -e $directory || $directory == "$1" ]]; then paths=$("$PYTHON" -Pm experiments.treebank "$directory"); fi
    # shellcheck disable=SC2034
    if [[ $paths ]]; then
        TREEBANK_DIRECTORY=$directory
        mapfile -t TREEBANK_FILES <<<"$paths"
    else
        TREEBANK_DIRECTORY=$OUT/splits TREEBANK_FILES=("$OUT"/splits/{train,dev,test}.conllu)
        stage treebank --needs "$directory" --makes "${TREEBANK_FILES[@]}" -- \
            python -Pm preprocess.treebank "$directory" --outdir "$TREEBANK_DIRECTORY"
    fi
}

# preprocess RAW_TRAIN RAW_DEV RAW_TEST TREEBANK [OPTION...]
preprocess() {
    stage corpus --needs "${@:1:4}" --makes "$OUT"/corpus/{{train,dev,test}.conllu,truecase.model,statistics.json} \
        --may-make "$OUT/corpus/language.json" --marker "$OUT/corpus/steps.json" $'{\n "' \
        --resumes --cpus $((CPUS > 2 ? CPUS : 2)) -- \
        python -Pm preprocess --train "$1" --dev "$2" --test "$3" --treebank "$4" --outdir "$OUT/corpus" "${@:5}"
}

# wikitext: create OUT/corpus from WikiText-2. By default it is parsed as in the thesis. `--corpus published` uses the
# published trees, and `--corpus DIR` copies an existing corpus.
wikitext() {
    local corpus files=({train,dev,test}.conllu truecase.model statistics.json)
    option --corpus corpus ""
    if [[ $corpus == published && ! -e published/train.conllu ]]; then
        download wikitext-2-raw
        stage corpus --needs "$DATA/wikitext-2-raw" --makes "${files[@]/#/"$OUT/corpus/"}" \
            --run-folder "$OUT/corpus" --shares-run-folder -- \
            python -Pm preprocess.published --raw "$DATA/wikitext-2-raw" --outdir "$OUT/corpus"
    elif [[ $corpus ]]; then
        if [[ -e $corpus/language.json ]]; then files+=(language.json); fi
        stage corpus --needs "${files[@]/#/"$corpus/"}" --makes "${files[@]/#/"$OUT/corpus/"}" -- \
            cp -- "${files[@]/#/"$corpus/"}" "$OUT/corpus"
    else
        download wikitext-2-raw ud-english-ewt nltk_data
        preprocess "$DATA"/wikitext-2-raw/wiki.{train,valid,test}.raw "$DATA/ud-english-ewt"
    fi
}

# left_to_right MODEL: succeed if the model supports MPI ranks and --sentence-scores
left_to_right() { [[ $1 == baseline || $1 == tlm ]]; }

# train NAME MODEL [OPTION...]
train() {
    local ranks=1 argument previous='' options=()
    for argument in "${@:3}"; do
        if [[ $previous == --format || $previous == --column ]]; then FORMAT_OPTIONS[$1/$previous]=$argument; fi
        previous=$argument
        # The --no-residual of SMALL is only a default, so it does not override an earlier --residual.
        [[ " ${options[*]} $argument" == *" --residual "*"--preset small --no-residual" ]] || options+=("$argument")
    done
    if left_to_right "$2"; then ranks=$RANKS; fi
    RUN_NAMES+=("$1")
    stage "$1/train" --needs "$TRAIN" "$DEV" --makes "$OUT/$1/best.npz" --run-folder "$OUT/$1" --shares-run-folder \
        --may-make "$OUT/$1"/{run,vocabulary,tokeniser,spelling,progress}.json \
        "$OUT/$1"/{truecase.model,metrics.jsonl,checkpoint.npz} \
        --marker "$OUT/$1/run.json" $'{\n "format": ' --resumes --cpus "$CPUS" --ranks "$ranks" -- \
        python -Pm "$2.train" --train "$TRAIN" --dev "$DEV" --outdir "$OUT/$1" "${options[@]}"
}

# evaluate NAME MODEL [OPTION...]
evaluate() {
    evaluate_split dev "$DEV" "$@"
    [[ $TEST ]] || return 0
    evaluate_split test "$TEST" "$@"
}

# evaluate_split SPLIT FILE NAME MODEL [OPTION...]
evaluate_split() {
    local split=$1 file=$2 name=$3 model=$4 run_directory=$OUT/$3 score_options=() output_options=()
    local option value format_options=()
    for option in --format --column; do
        value=${FORMAT_OPTIONS[$name/$option]:-}
        format_options+=(${value:+"$option" "$value"})
    done
    if left_to_right "$model" && [[ " ${*:5}" != *" --sentence-scores"* ]]; then
        score_options=(--sentence-scores "$run_directory/$split.sentences.tsv")
        output_options=(--makes "${score_options[1]}")
    fi
    stage "$name/$split" --needs "$run_directory/best.npz" "$file" --stdout "$run_directory/$split.json" \
        "${output_options[@]}" --cpus "$CPUS" -- \
        python -Pm "$model.evaluate" "$run_directory" "$file" "${score_options[@]}" "${format_options[@]}" "${@:5}"
}

# generate NAME MODEL [OPTION...]
generate() {
    stage "$1/samples" --needs "$OUT/$1/best.npz" --stdout "$OUT/$1/samples.jsonl" --cpus "$CPUS" -- \
        python -Pm "$2.generate" "$OUT/$1" -n 1000 --max-length 80 --json "${@:3}"
}

# run NAME MODEL [TRAINING OPTION...]
run() {
    train "$@"
    evaluate "$1" "$2"
    generate "$1" "$2"
}

# sweep NAME MODEL [TRAINING OPTION...]: one run per combination of comma-separated values; a switch takes on,off
sweep() { ARRAY_NAME=$1 expand_grid "$@"; }

# expand_grid NAME MODEL [TRAINING OPTION...]: recursively expand the first option that has a list of values
expand_grid() {
    local name=$1 model=$2 arguments=("${@:3}") i option negation value values option_arguments
    for i in "${!arguments[@]}"; do
        ((i > 0)) || continue
        option=${arguments[i - 1]} negation=--no-${arguments[i - 1]#--}
        if [[ ${arguments[i]} =~ ,|^(on|off)$ || $option == --seed && $name != *_seed=* ]]; then
            IFS=, read -ra values <<<"${arguments[i]}"
            for value in "${values[@]}"; do
                case $value in
                on) option_arguments=("$option") ;;
                off) option_arguments=("${negation/#--no-no-/--}") ;;
                *) option_arguments=("$option" "$value") ;;
                esac
                # The value goes last, so that no other option overrides what the run's name says.
                expand_grid "${name}_${option#--}=$value" "$model" \
                    "${arguments[@]:0:i-1}" "${arguments[@]:i+1}" "${option_arguments[@]}"
            done
            return
        fi
    done
    SWEEP_RUNS+=("$name")
    train "$@"
    evaluate "$name" "$model"
}

# forward_options: pass the unused command-line options to each run above whose model has them
forward_options() {
    emit_record forward "${ARGUMENTS[@]}"
    ARGUMENTS=()
}

# sweep_table: OUT/sweep.md and OUT/sweep.csv, for all the sweeps above
sweep_table() {
    stage sweep-table --summary --makes "$OUT/sweep.csv" --may-make "$OUT"/{runs.csv,sweep.files.json} \
        --marker "$OUT/sweep.files.json" "$MANIFEST_HEADER" --stdout "$OUT/sweep.md" --memory 1 --time 0:30:00 -- \
        python -Pm experiments.sweep "$OUT" "${SWEEP_RUNS[@]}"
}

# report: OUT/report.md, for all the runs above
report() {
    local plots=(learning-curves head-distance particles ctc-{lengths-{best,sampled},active-units,reconstruction-loss})
    plots+=(syntaxgym{,-particles} reading-times predictor-{correlation,relative-mean,gain})
    plots=("${plots[@]/#/"$OUT/"}")
    stage report --summary --makes "$OUT"/report.{md,json} --may-make "${plots[@]/%/.png}" "${plots[@]/%/.pdf}" \
        "$OUT"/{tables,report.files.json} --marker "$OUT/report.files.json" "$MANIFEST_HEADER" \
        --stdout "$OUT/summary.txt" --time 0:30:00 -- \
        python -Pm experiments.report "$OUT" --title "$(basename "$RECIPE_FILE" .sh)" --runs "${RUN_NAMES[@]}"
}

# shellcheck source=/dev/null
source "$RECIPE_FILE"
emit_record unused "${ARGUMENTS[@]}"
