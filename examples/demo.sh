#!/bin/sh
# Train on the bundled sample, tag new sentences, show evidence, and teach a correction.
set -eu
model=runs/demo
run() {
    printf '\n$ %s\n' "$*"
    "$@"
}

run amn-ner train --recipe small --num_train_epochs 8 --train_file examples/sample_train.jsonl \
    --output_dir $model --overwrite_output_dir
run amn-ner tag $model --text 陈雨桐周末在杭州看了电影《流浪地球》。 --text 腾讯的产品经理孙立恒最近迷上了《原神》。
run amn-ner explain $model 我们打算秋天去故宫看看。
run amn-ner tag $model --text 晚上一起去老地方吃饭吧。
run amn-ner remember $model examples/correction.jsonl
run amn-ner tag $model --text 晚上一起去老地方吃饭吧。
