#!/bin/sh
# Learn from fifty sentences, show the examples behind an answer, and teach a correction.
set -eu
model=runs/demo
run() {
    printf '\n$ %s\n' "$*"
    "$@"
}

mkdir -p runs
head -n 50 examples/sample_train.jsonl >runs/fifty.jsonl
run amn-ner learn runs/fifty.jsonl --output_dir $model --overwrite_output_dir
run amn-ner explain $model 陈雨桐周末在杭州看了电影《流浪地球》。
run amn-ner remember $model examples/correction.jsonl
run amn-ner tag $model --text 腾讯的产品经理孙立恒最近迷上了《原神》。 --text 我们约在老地方见面。
