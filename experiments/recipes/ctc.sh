# The CTC mixture models on the Penn Treebank, with the paper's Table 1; and their trees on UD English EWT.
# The models are far smaller than the authors'. Each takes at most about one core-hour, and the judge (the language
# model that scores their samples) takes under two.

download ptb ud-english-ewt
TRAIN=$DATA/ptb/ptb.train.txt DEV=$DATA/ptb/ptb.valid.txt TEST=$DATA/ptb/ptb.test.txt
sample_count=10000
real_directory=$OUT/raw # the corpus's own sentences, which `publish` excludes

# Under --preset small, every PTB sentence that fits the tree's 63 slots fits 48 flat slots, so both decoders are
# evaluated on the same set.
lower_rate=(--rate 2e-3 --decay 0.8)
# With a larger --latent, an AAE's samples are more diverse, and have a higher perplexity under the judge.
adversarial_options="${lower_rate[*]} --last-weight 10 --anneal 0.08 --critic-layers 2 --critic-rate 1e-2"
declare -A objectives=(
    [ae]="${lower_rate[*]} --epochs 6 --latent 256 --class-input"
    [vae]="--epochs 24 --latent 32 --first-weight 0.1"
    [aae]="$adversarial_options --latent 10 --epochs 12"
    [aae-noise]="$adversarial_options --latent 8 --epochs 8"
)

# score_text NAME FILE [OPTION...]: write the judge's perplexity on FILE and its diversity metrics to OUT/NAME.json
score_text() {
    stage "$1-judged" --needs "$OUT/judge/best.npz" "$2" "$real_directory/dev.txt" --stdout "$OUT/$1.json" \
        --cpus "$CPUS" -- python -Pm experiments.judge "$OUT/judge" "$2" --real "$real_directory/dev.txt" "${@:3}"
}

# score_real_text NAME FILE AWK_CONDITION: score the sentences that fit the CTC models and meet AWK_CONDITION
score_real_text() {
    stage "real/$1" --needs "$2" --stdout "$real_directory/$1.txt" -- awk "NF <= 32 && $3" "$2"
    score_text "real/$1" "$real_directory/$1.txt"
}

train judge baseline --tied --layers 3 --wemb 256 --hidden-gen 256 --dropout 0.3 --weight-decay 0.1 --unigram-bias \
    --epochs 24 --patience 0 --batch 32 --similar-lengths --sampled-softmax 2048 --dense-updates \
    --rate 3e-3 --warmup 200 --decay 0.7 --clip 0.25 --unit-embeddings
evaluate judge baseline

score_real_text dev "$DEV" 1
score_real_text train "$TRAIN" 1
score_real_text sample "$TRAIN" "NR % 3 == 0 && ++kept <= $sample_count"

# run_model NAME DECODER OBJECTIVE [OPTION...]: train and evaluate a model, and score its samples
run_model() {
    local name=$1 objective_options mode mode_options latent_count=10 # an AAE's bound is loose for any count
    read -ra objective_options <<<"${objectives[$3]}"
    train "$name" ctc_tree --decoder "$2" --objective "$3" --preset small "${objective_options[@]}" "${@:4}"
    [[ $3 != vae ]] || latent_count=100
    evaluate "$name" ctc_tree --samples "$latent_count"
    [[ $3 != ae ]] || return 0 # an AE has no prior to sample from
    generate "$name" ctc_tree -n 50
    for mode in best sampled; do
        if [[ $mode == best ]]; then mode_options=(--best-words); else mode_options=(); fi
        stage "$name/$mode" --needs "$OUT/$name/best.npz" --stdout "$OUT/$name/$mode.txt" --cpus "$CPUS" -- \
            python -Pm ctc_tree.generate "$OUT/$name" -n "$sample_count" "${mode_options[@]}"
        score_text "$name/$mode" "$OUT/$name/$mode.txt" --examples 5
    done
}

for decoder in tree flat; do
    for objective in ae vae aae aae-noise; do
        run_model "$decoder-$objective" "$decoder" "$objective"
    done
done
# Not the paper's objective: a lower KL weight puts more information in the latent, which diversifies --best-words.
run_model tree-beta-vae tree vae --last-weight 0.6 --anneal 0.25 --epochs 14 "${lower_rate[@]}"
# An AE for short sentences only, so that no latent capacity or training time is spent on long ones.
run_model tree-ae-short tree ae --spans --max-words 10 --depth 3 --width 192 --batch 64 --rate 3e-3 \
    --weight-decay 0 --epochs 40

ewt=$DATA/ud-english-ewt/en_ewt-ud
TRAIN=$ewt-train.conllu DEV=$ewt-dev.conllu TEST=$ewt-test.conllu
read -ra objective_options <<<"${objectives[vae]} --min-count 2"
train ewt-tree-vae ctc_tree --preset small "${objective_options[@]}" --epochs 30
evaluate ewt-tree-vae ctc_tree
generate ewt-tree-vae ctc_tree -n 50
train dependency-vae ctc_tree --decoder dependency --preset small "${objective_options[@]}" --epochs 30
evaluate dependency-vae ctc_tree
generate dependency-vae ctc_tree --trees "$DEV" -n 50
report
