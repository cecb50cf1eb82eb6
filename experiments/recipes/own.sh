# Compare the baseline and the TLM on your own corpus, in any language.
#   --treebank DIR                         a UD treebank; without --train, the models train on its gold trees.
#                                          A name such as UD_Estonian-EDT is downloaded if it is not a directory
#   --train RAW --dev RAW --test RAW       text to train on instead, parsed by a model trained on the treebank
#   --tokenise                             tokenise that text; otherwise its tokens must be separated by spaces
#   --language CODE                        the language of that text, such as et
#   --column NAME, --format FORMAT         the column of a table or JSON that has that text; its format
#   --splitter trained|english|lines       the sentence splitter for that text (default: trained, on the text itself)
#   --parser-epochs N                      the maximum number of epochs for the parser (default: 30)
#   --seed LIST                            comma-separated seeds; each model is trained once for each
# Any other option of tlm.train, such as --epochs 20, is passed to each model that has it.
# The defaults are --preset small --epochs 10 --dropout 0.2.

option --treebank TREEBANK ""
option --train RAW_TRAIN ""
option --dev RAW_DEV ""
option --test RAW_TEST ""
switch --tokenise TOKENISE
option --language TEXT_LANGUAGE ""
option --column TEXT_COLUMN ""
option --format TEXT_FORMAT ""
option --splitter SPLITTER trained
option --parser-epochs PARSER_EPOCHS 30
option --generator GENERATOR mlp
option --seed SEEDS ""
[[ $TREEBANK ]] || exit_with_error "own needs --treebank DIR"
text_options=(${TOKENISE:+--tokenise} ${TEXT_LANGUAGE:+--language "$TEXT_LANGUAGE"})
text_options+=(${TEXT_COLUMN:+--column "$TEXT_COLUMN"} ${TEXT_FORMAT:+--format "$TEXT_FORMAT"})

if [[ $RAW_TRAIN$RAW_DEV$RAW_TEST ]]; then
    [[ $RAW_TRAIN && $RAW_DEV && $RAW_TEST ]] ||
        exit_with_error "found --train '$RAW_TRAIN' --dev '$RAW_DEV' --test '$RAW_TEST', expected all three or none"
    if [[ $SPLITTER == english ]]; then download nltk_data; fi
    treebank "$TREEBANK"
    preprocess "$RAW_TRAIN" "$RAW_DEV" "$RAW_TEST" "$TREEBANK_DIRECTORY" \
        --splitter "$SPLITTER" --parser-epochs "$PARSER_EPOCHS" "${text_options[@]}"
else
    ((${#text_options[@]} == 0)) ||
        exit_with_error "${text_options[0]} applies to raw text; omit it, or add --train, --dev and --test"
    treebank "$TREEBANK"
    TRAIN=${TREEBANK_FILES[0]} DEV=${TREEBANK_FILES[1]} TEST=${TREEBANK_FILES[2]}
fi

IFS=, read -ra seed_list <<<"$SEEDS"
for seed in "${seed_list[@]:-}"; do
    settings=(--preset small --epochs 10 --dropout 0.2 ${SEEDS:+--seed "$seed"})
    run "baseline${SEEDS:+_seed=$seed}" baseline "${settings[@]}"
    run "tlm-$GENERATOR${SEEDS:+_seed=$seed}" tlm "${settings[@]}" --generator "$GENERATOR"
done
forward_options
report
