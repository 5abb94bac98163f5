// The earlier texts, doubted ones first.

import { $, el, fill, request, say } from "../editor/common.js";
import { quoted } from "../editor/marks.js";
import { remarks } from "./labelling.js";
import { report, typeNames } from "./server.js";

const SKIPPED = "O"; // the one name that no type can have
let asked = 0;

async function search(first = 0) {
  const [turn, filter, list] = [++asked, $("#filter").value, $("#earlier")];
  const query = new URLSearchParams({ query: $("#query").value, label: filter, skipped: filter === SKIPPED, first });
  const found = await request(`review?${query}`).catch(report);
  if (turn !== asked || !found) return;
  const row = (one) => {
    const notes = remarks(one).map((words) => el("div.remark", {}, words));
    return el("li", {}, el("a", { href: `#label/${one.key}` }, quoted(one.text, one.entities, typeNames()), notes));
  };
  fill(list, first ? [...list.children] : [], found.texts.map(row));
  const words = say(`${found.count} found. Doubted labels come first. Choose a text to edit it.`, `共 ${found.count} 条，存疑的排在前面。点击文本即可修改。`);
  fill($("#found"), found.count ? words : say("No text was found.", "没有找到文本。"));
  $("#more").hidden = list.children.length >= found.count;
}

export function drawReview() {
  const choices = [["", say("All labelled", "全部已标注")], ...typeNames().map((name) => [name, name]), [SKIPPED, say("Skipped", "已跳过")]];
  const chosen = $("#filter").value;
  fill($("#filter"), choices.map(([value, words]) => el("option", { value, selected: value === chosen }, words)));
  return search();
}

$("#query").addEventListener("input", (event) => event.isComposing || search());
$("#query").addEventListener("compositionend", () => search());
$("#filter").addEventListener("change", () => search());
$("#more").addEventListener("click", () => search($("#earlier").children.length));
