// The item browser. Users' text only ever enters the page as text nodes.
"use strict";

const PAGE_SIZE = 8;
const ANSWERS_SHOWN = 4;
const OUTCOME_SIGNS = { correct: "✓", wrong: "✗" };

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== ""));
  return node;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

async function unpack(base64) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(stream).json();
  let start = 0;
  data.items.forEach((item, index) => {
    item.start = start;
    item.end = start += data.counts[index];
    item.searched = `${item.id}\n${item.target}\n${item.category ?? ""}\n${item.text}`.toLowerCase();
  });
  data.searched = data.strings.map((text) => text.toLowerCase());
  return data;
}

// The items that pass the filters, each with the answers that do.
function select(data, { model, subset, task, outcome, search }) {
  const needle = search.trim().toLowerCase();
  const cellPasses = data.cells.map(
    ([name, , cellTask]) => (!model || name === model) && (!task || cellTask === task),
  );
  const holdsNeedle = needle ? data.searched.map((text) => text.includes(needle)) : [];
  const wanted = data.outcomes.indexOf(outcome);
  const found = [];
  for (const item of data.items) {
    if (subset && item.subset !== subset) continue;
    const itemMatches = item.searched.includes(needle);
    const rows = [];
    for (let row = item.start; row < item.end; row++) {
      if (!cellPasses[data.cell[row]] || (outcome && data.outcome[row] !== wanted)) continue;
      if (itemMatches || holdsNeedle[data.answer[row]] || holdsNeedle[data.raw[row]]) rows.push(row);
    }
    if (rows.length || (itemMatches && !model && !task && !outcome)) found.push({ item, rows });
  }
  return found;
}

// Pieces alternate between unchanged and edited text. Each line becomes a turn.
function passage(roles, pieces, editTag) {
  const turns = [element("p")];
  pieces.forEach((piece, index) => {
    piece.split("\n").forEach((part, line) => {
      if (line) turns.push(element("p"));
      const turn = turns.at(-1);
      if (index % 2) {
        const words = part.trimStart();
        turn.append(part.slice(0, part.length - words.length));
        if (words) turn.append(element(editTag, "", words));
        return;
      }
      const role = turn.hasChildNodes() ? "" : (roles.find((label) => part.startsWith(label)) ?? "");
      if (role) turn.append(element("span", "speaker", role));
      if (part) turn.append(part.slice(role.length));
    });
  });
  return element("div", "conversation", ...turns);
}

function passages(data, item) {
  const roles = data.terms.roles.map((role) => `${role}:`);
  const whole = ({ text, choices = [] }) =>
    passage(roles, [[text, ...choices.map((option) => `• ${option}`)].join("\n")]);
  const side = (one) => element("div", "", element("h4", "", data.names[one.subset]), whole(one));
  const partner = data.items[item.partner];
  if (partner) return element("div", "pair", side(partner), side(item));
  if (!item.pair) return whole(item);
  const [source, rewrite] = item.pair;
  const state = source.length + rewrite.length > 2 ? "" : ", unchanged";
  return element(
    "div", "pair",
    element("div", "", element("h4", "", `Source: ${item.source}`), passage(roles, source, "del")),
    element("div", "", element("h4", "", `Rewrite: ${item.subset}${state}`), passage(roles, rewrite, "ins")),
  );
}

function editLog(edits) {
  const quoted = (text) => (text ? `“${text}”` : "nothing");
  const lines = edits.map(([feature, ewave, before, after]) =>
    element("li", "", `${feature}${ewave ? ` (eWAVE ${ewave})` : ""}: ${quoted(before)} → ${quoted(after)}`),
  );
  return element("details", "edits", element("summary", "", counted(edits.length, "edit")), element("ul", "", ...lines));
}

function answerLine(data, row) {
  const [model, tunedOn, task] = data.cells[data.cell[row]];
  const outcome = data.outcomes[data.outcome[row]];
  const [answer, raw, reason] = ["answer", "raw", "reason"].map((name) => data.strings[data[name][row]]);
  const by = [task.toUpperCase(), tunedOn ? `${model}, tuned on ${tunedOn}` : model];
  for (const [metric, scores] of Object.entries(data.scores)) {
    if (outcome === "wrong" && scores[row] !== null) by.push(`${metric} ${scores[row]}`);
  }
  const small = (text) => (text ? element("small", "", text) : "");
  return element(
    "li", "answer",
    element("span", `outcome ${outcome}`, `${OUTCOME_SIGNS[outcome] ?? "!"} ${outcome}`),
    element(
      "span", "said",
      answer || element("span", "muted", "no answer"),
      small(raw.toLowerCase() !== answer.toLowerCase() && raw && `Raw output: ${raw}`),
      small(reason),
    ),
    element("span", "by", by.join(" · ")),
  );
}

function answerList(data, rows) {
  if (!rows.length) return element("p", "note", `No model was asked this ${data.terms.text}.`);
  const lines = (some) => some.map((row) => answerLine(data, row));
  const list = element("ul", "answers", ...lines(rows.slice(0, ANSWERS_SHOWN)));
  if (rows.length <= ANSWERS_SHOWN) return list;
  const more = element("button", "more", `Show all ${counted(rows.length, "answer")}`);
  more.addEventListener("click", () => {
    list.append(...lines(rows.slice(ANSWERS_SHOWN)));
    more.remove();
  });
  return element("div", "", list, more);
}

function card(data, { item, rows }) {
  const origin = item.source ? `synthetic${item.method ? `, ${item.method}` : ""}` : "";
  const facts = [data.names[item.subset], origin, item.category, item.split, item.id].filter(Boolean).join(" · ");
  return element(
    "article", item.pair || data.items[item.partner] ? "item paired" : "item",
    element("header", "", element("h3", "", element("span", "muted", "Target: "), item.target), element("small", "", facts)),
    element("div", "", passages(data, item), item.edits?.length ? editLog(item.edits) : ""),
    answerList(data, rows),
  );
}

async function startBrowser() {
  const [filters, status, list, pager, previous, next, place] = [
    "filters", "status", "list", "pager", "previous", "next", "place",
  ].map((name) => document.getElementById(`items-${name}`));
  if (!window.DecompressionStream) {
    status.textContent = "This browser is too old to show the items.";
    return;
  }
  const data = await unpack(document.getElementById("items-data").textContent);
  let found = [];
  let page = 0;

  function draw() {
    const pages = Math.ceil(found.length / PAGE_SIZE);
    const shown = found.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
    list.replaceChildren(...shown.map((match) => card(data, match)));
    pager.hidden = pages < 2;
    place.textContent = `Page ${page + 1} of ${pages.toLocaleString("en")}`;
    previous.disabled = page === 0;
    next.disabled = page + 1 >= pages;
  }

  function filter() {
    found = select(data, Object.fromEntries(new FormData(filters)));
    page = 0;
    const answers = found.reduce((sum, { rows }) => sum + rows.length, 0);
    status.textContent = found.length
      ? `${counted(found.length, data.terms.text)}, ${counted(answers, "answer")}`
      : "Nothing matches these filters.";
    draw();
  }

  function turnPage(step) {
    page += step;
    draw();
    filters.scrollIntoView();
  }

  filters.addEventListener("input", filter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  previous.addEventListener("click", () => turnPage(-1));
  next.addEventListener("click", () => turnPage(1));
  filter();
}

if (document.getElementById("items-data")) startBrowser();
