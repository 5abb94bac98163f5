// The labelling page: which screen shows, and where the keys go.

import { $, el, fill, isShortcut, notify, say, translate } from "../editor/common.js";
import * as labelling from "./labelling.js";
import { drawQuality } from "./quality.js";
import { drawReview } from "./review.js";
import { change, onProgress, progress, refresh, report } from "./server.js";
import { drawTypes } from "./types.js";

const FORMATS = {
  records: say("JSON Lines, for amn-ner learn and train", "JSON Lines，可用于 amn-ner learn 和 train"),
  clue: say("CLUE's submissions, without the texts", "CLUE 的提交格式，不含原文"),
  doccano: say("To import into doccano", "可导入 doccano"),
  "label-studio": say("To import into Label Studio, as predictions", "可作为预标注导入 Label Studio"),
  csv: say("A row for each entity, for a spreadsheet", "每个实体一行，可用表格软件打开"),
  conll: say("BIO tags. Of entities that overlap, it holds only the longest", "BIO 标签；重叠的实体只保留最长的"),
};

function drawDownloads() {
  const { file, folder, formats } = progress;
  const row = (name) => el("li", {}, el("a", { href: `api/download/${name}`, download: true }, name), " ", el("span.hint", {}, FORMATS[name]));
  fill(
    $("#download-screen"),
    el("h2", {}, say("Your labels", "你的标注")),
    el("p", {}, say(`Each text is saved in ${file} as you accept it, and the model in ${folder}.`, `每接受一条，标注就存入 ${file}，模型存入 ${folder}。`)),
    el("ul.list", {}, formats.map(row)),
  );
}

function route() {
  const [wanted, key] = location.hash.slice(1).split("/");
  const screens = {
    label: () => (key ? labelling.visit(key) : labelling.open(labelling.shownKey())),
    review: drawReview,
    types: drawTypes,
    download: drawDownloads,
  };
  let screen = Object.hasOwn(screens, wanted) ? wanted : "label";
  if (screen === "label" && !progress.types.length) history.replaceState(null, "", `#${(screen = "types")}`);
  for (const name in screens) {
    $(`#${name}-screen`).hidden = name !== screen;
    $(`nav a[href="#${name}"]`).setAttribute("aria-current", name === screen ? "page" : "false");
  }
  notify();
  screens[screen]();
}

/** The model catches up in the background, and another tab may be at work. */
async function watch(quiet = 0) {
  const isDue = !document.hidden && (progress.learning || quiet >= 5);
  if (isDue) await refresh().catch(() => {});
  setTimeout(watch, 1000, isDue ? 0 : quiet + 1);
}

async function start() {
  try {
    await refresh();
  } catch (error) {
    report(error);
    return setTimeout(start, 2000);
  }
  fill($("#folder"), progress.folder);
  addEventListener("hashchange", route);
  addEventListener("keydown", (event) => {
    if (!$("#label-screen").hidden && isShortcut(event) && labelling.key(event)) event.preventDefault();
  });
  $("#order").addEventListener("change", ({ target }) => {
    change("order", { in_order: Boolean(target.value) }).catch(report);
    if (!$("#label-screen").hidden) $("#tagged").focus({ preventScroll: true });
  });
  route();
  watch();
}

translate();
onProgress(drawQuality);
onProgress(() => ($("#order").selectedIndex = Number(progress.in_order)));
start();
