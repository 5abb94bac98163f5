#!/bin/sh
# Train the models behind docs/results.md. Usage: train.sh DATA RUNS CORPUS-RETRIEVER-SEED...
# Each run leaves RUNS/NAME and RUNS/NAME.log, whose last line has its wall time and peak memory (GNU time).
set -eu
data=$1 runs=$2
shift 2
mkdir -p "$runs"
for name; do
    IFS=- read -r corpus retriever seed <<END
$name
END
    case $corpus in
        cluener | heldout) file=cluener/train.json ;;
        resume) file=resume/train.char.bmes ;;
        weibo) file=weibo/weiboNER_2nd_conll.train ;;
        *) echo "unknown corpus: $corpus" >&2; exit 2 ;;
    esac
    # `heldout` is for tuning: it validates on a fifth of CLUENER's train, and never reads dev.
    validation=--validation_file=$data/$(echo $file | sed s/train/dev/)
    [ "$corpus" != heldout ] || validation=--validation_split_percentage=20
    env time -f 'wall %e s, peak %M kB' accelerate launch "$(dirname "$0")/../run_ner_memory.py" \
        --recipe small --retriever "$retriever" --seed "$seed" \
        --train_file "$data/$file" "$validation" \
        --output_dir "$runs/$name" --checkpointing_steps epoch --resume_from_checkpoint latest >"$runs/$name.log" 2>&1
done
