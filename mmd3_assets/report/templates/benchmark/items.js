// The item browser. Users' text only ever enters the page as text nodes.
"use strict";

const PAGE_SIZE = 8;
const ANSWERS_SHOWN = 4;
const LOST = "lost";
const SEARCHED = ".item header h3, .item header small, .conversation p, .said";
const OUTCOME_SIGNS = { correct: "✓", wrong: "✗" };

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== ""));
  return node;
}

// Of the same length as the text, so that a match found here can be marked there.
const folded = (text) =>
  text.replaceAll("İ", "i").toLowerCase().replace(/[‘’‚‛ʼ′ς]/g, (c) => (c === "ς" ? "σ" : "'")).replace(/[“”„‟″]/g, '"');

function markMatches(root, needle) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const text = folded(nodes.map((node) => node.data).join(""));
  const isMatched = new Uint8Array(text.length);
  for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + needle.length)) {
    isMatched.fill(1, at, at + needle.length);
  }
  let start = 0;
  for (const node of nodes) {
    const pieces = [];
    for (let from = 0, to = 1; from < node.data.length; to++) {
      if (to < node.data.length && isMatched[start + to] === isMatched[start + from]) continue;
      const piece = node.data.slice(from, to);
      pieces.push(isMatched[start + from] ? element("mark", "", piece) : piece);
      from = to;
    }
    start += node.data.length;
    node.replaceWith(...pieces);
  }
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
    item.searched = folded(`${item.id}\n${item.target}\n${item.category ?? ""}\n${item.text}`);
  });
  data.searched = data.strings.map(folded);
  return data;
}

// The same model's answer to the item's other side, or -1.
function partnerRow(data, item, row) {
  const partner = data.items[item.partner];
  if (!partner) return -1;
  const place = data.cell.slice(partner.start, partner.end).indexOf(data.cell[row]);
  return place < 0 ? -1 : partner.start + place;
}

function hasOutcome(data, item, row, outcome) {
  const isRight = (at) => data.outcomes[data.outcome[at]] === "correct";
  if (outcome === LOST) return !isRight(row) && isRight(partnerRow(data, item, row));
  return !outcome || data.outcomes[data.outcome[row]] === outcome;
}

// The items that pass the filters, each with the answers that do.
function select(data, { model, subset, task, outcome, search }) {
  const needle = folded(search.trim());
  const cellPasses = data.cells.map(
    ([name, , cellTask]) => (!model || name === model) && (!task || cellTask === task),
  );
  const holdsNeedle = needle ? data.searched.map((text) => text.includes(needle)) : [];
  const matches = [];
  for (const item of data.items) {
    if (subset && item.subset !== subset) continue;
    const itemMatches = item.searched.includes(needle);
    const rows = [];
    for (let row = item.start; row < item.end; row++) {
      if (!cellPasses[data.cell[row]] || !hasOutcome(data, item, row, outcome)) continue;
      if (itemMatches || holdsNeedle[data.answer[row]] || holdsNeedle[data.raw[row]]) rows.push(row);
    }
    if (rows.length || (itemMatches && !model && !task && !outcome)) matches.push({ item, rows });
  }
  return matches;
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
  const side = (shown) => element("div", "", element("h4", "", data.names[shown.subset]), whole(shown));
  const partner = data.items[item.partner];
  if (!item.pair) return partner ? element("div", "pair", side(partner), side(item)) : whole(item);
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

function answerLine(data, item, row) {
  const [model, tunedOn, task] = data.cells[data.cell[row]];
  const outcome = data.outcomes[data.outcome[row]];
  const [answer, raw, reason] = ["answer", "raw", "reason"].map((name) => data.strings[data[name][row]]);
  const by = [task.toUpperCase(), tunedOn ? `${model}, tuned on ${tunedOn}` : model];
  for (const [metric, scores] of Object.entries(data.scores)) {
    if (outcome === "wrong" && scores[row] !== null) by.push(`${metric} ${scores[row]}`);
  }
  const small = (text) => (text ? element("small", "", text) : "");
  const other = partnerRow(data, item, row);
  const otherSide = () =>
    `In ${data.names[data.items[item.partner].subset]}: ${data.strings[data.answer[other]] || "no answer"}` +
    ` (${data.outcomes[data.outcome[other]]})`;
  return element(
    "li", "answer",
    element("span", `outcome ${outcome}`, `${OUTCOME_SIGNS[outcome] ?? "!"} ${outcome}`),
    element(
      "span", "said",
      answer || element("span", "muted", "no answer"),
      small(raw.toLowerCase() !== answer.toLowerCase() && raw && `Raw output: ${raw}`),
      small(reason),
      small(other >= 0 && otherSide()),
    ),
    element("span", "by", by.join(" · ")),
  );
}

function answerList(data, item, rows, mark) {
  if (!rows.length) return element("p", "note", `No model was asked this ${data.terms.text}.`);
  const lines = (some) => some.map((row) => answerLine(data, item, row));
  const list = element("ul", "answers", ...lines(rows.slice(0, ANSWERS_SHOWN)));
  if (rows.length <= ANSWERS_SHOWN) return list;
  const more = element("button", "more", `Show all ${counted(rows.length, "answer")}`);
  more.addEventListener("click", () => {
    const further = lines(rows.slice(ANSWERS_SHOWN));
    list.append(...further);
    further.forEach(mark);
    more.remove();
  });
  return element("div", "", list, more);
}

function card(data, { item, rows }, mark) {
  const origin = item.source ? `synthetic${item.method ? `, ${item.method}` : ""}` : "";
  const facts = [data.names[item.subset], origin, item.category, item.split, item.id].filter(Boolean).join(" · ");
  return element(
    "article", item.pair || data.items[item.partner] ? "item paired" : "item",
    element("header", "", element("h3", "", element("span", "muted", "Target: "), item.target), element("small", "", facts)),
    element("div", "", passages(data, item), item.edits?.length ? editLog(item.edits) : ""),
    answerList(data, item, rows, mark),
  );
}

function offerChoices(filters, data) {
  const hasPairs = data.items.some((item) => data.items[item.partner]);
  const choices = {
    model: data.models.map((name) => [name, name]),
    subset: Object.entries(data.names).map(([subset, name]) => [
      subset, data.synthetic.includes(subset) ? `${name} (synthetic)` : name,
    ]),
    task: data.tasks.map((name) => [name, name.toUpperCase()]),
    outcome: [...data.outcomes.map((name) => [name, name]), ...(hasPairs ? [[LOST, "lost: right only on its other side"]] : [])],
  };
  for (const [name, options] of Object.entries(choices)) {
    filters.elements[name].replaceChildren(...[["", "All"], ...options].map(([value, text]) => new Option(text, value)));
  }
}

async function startBrowser() {
  const [filters, status, list, pager, previous, next, place] = [
    "filters", "status", "list", "pager", "previous", "next", "place",
  ].map((name) => document.getElementById(`items-${name}`));
  if (!window.DecompressionStream) {
    status.textContent = "This browser is too old to show the items.";
    return;
  }
  const blobs = [...document.querySelectorAll(".items-data")];
  const unpacked = new Map();
  let data;
  let matches = [];
  let page = 0;
  let turn = 0;

  function mark(root) {
    const needle = folded(filters.elements.search.value.trim());
    if (needle) root.querySelectorAll(SEARCHED).forEach((node) => markMatches(node, needle));
  }

  function draw() {
    const pages = Math.ceil(matches.length / PAGE_SIZE);
    page = Math.max(0, Math.min(page, pages - 1));
    const shown = matches.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
    list.replaceChildren(...shown.map((match) => card(data, match, mark)));
    mark(list);
    pager.hidden = pages < 2;
    place.textContent = `Page ${page + 1} of ${pages.toLocaleString("en")}`;
    previous.disabled = page === 0;
    next.disabled = page + 1 >= pages;
  }

  // A corpus is unpacked when it is first chosen. A value that it lacks means all.
  async function show(wanted) {
    const blob = blobs.find(({ dataset }) => dataset.corpus === wanted.get("corpus")) ?? blobs[0];
    const thisTurn = ++turn;
    if (!unpacked.has(blob)) unpacked.set(blob, unpack(blob.textContent));
    const chosen = await unpacked.get(blob);
    if (thisTurn !== turn) return;
    if (chosen !== data) offerChoices(filters, (data = chosen));
    for (const field of filters.elements) {
      const value = wanted.get(field.name) ?? "";
      if (field.value !== value) field.value = value;
      if (field.selectedIndex < 0) field.selectedIndex = 0;
    }
    matches = select(data, Object.fromEntries(new FormData(filters)));
    page = (Number.parseInt(wanted.get("page"), 10) || 1) - 1;
    const answers = matches.reduce((sum, { rows }) => sum + rows.length, 0);
    status.textContent = matches.length
      ? `${counted(matches.length, data.terms.text)}, ${counted(answers, "answer")}`
      : "Nothing matches these filters.";
    draw();
  }

  function keepInAddress() {
    const chosen = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
    if (page) chosen.set("page", page + 1);
    history.replaceState(null, "", `#items${chosen.size ? "?" : ""}${chosen}`);
  }

  async function followAddress() {
    const [section, query] = location.hash.split(/\?(.*)/);
    const hasFilters = section === "#items" && query;
    if (hasFilters || !data) await show(new URLSearchParams(hasFilters ? query : ""));
    if (hasFilters) document.getElementById("items").scrollIntoView();
  }

  function turnPage(step) {
    page += step;
    draw();
    keepInAddress();
    filters.scrollIntoView();
  }

  filters.addEventListener("input", () => show(new FormData(filters)).then(keepInAddress));
  filters.addEventListener("submit", (event) => event.preventDefault());
  previous.addEventListener("click", () => turnPage(-1));
  next.addEventListener("click", () => turnPage(1));
  window.addEventListener("hashchange", followAddress);
  await followAddress();
}

if (document.querySelector(".items-data")) startBrowser();
