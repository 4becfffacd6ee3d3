// The item browser. Users' text only ever enters the page as text nodes.
"use strict";

const PAGE_SIZE = 8;
const ANSWERS_SHOWN = 4;
const LONG_TEXT = 700;
const MOST_CHOICES = 2000;
const [LOST, FAILING] = ["lost", "failing"];
// What would turn the text after it, or is not for reading.
const CONTROLS = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const tame = (text) => text.replace(CONTROLS, "\ufffd");
const SEARCHED = ".item header h3, .item header small, .conversation p, .said";
const OUTCOME_SIGNS = { correct: "✓", accepted: "✓", answered: "✓", wrong: "✗", rejected: "✗" };

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  if (tag === "p") node.dir = "auto";
  node.append(...children.filter((child) => child !== "").map((child) => (child.replace ? tame(child) : child)));
  return node;
}

// Search ignores case, accents and the shape of quotes.
const folded = (text) =>
  text.normalize("NFD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replace(/ς/g, "σ").replace(/[‘’‚‛ʼ′]/g, "'").replace(/[“”„‟″]/g, '"');

function markMatches(root, needle) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const letters = nodes.map((node) => node.data.match(/\P{M}\p{M}*|\p{M}+/gu) ?? []);
  const text = letters.flat().map(folded).join("");
  const isMatched = new Uint8Array(text.length);
  for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + needle.length)) {
    isMatched.fill(1, at, at + needle.length);
  }
  let at = 0;
  nodes.forEach((node, index) => {
    const runs = [];
    for (const letter of letters[index]) {
      if (runs.at(-1)?.isMatched !== isMatched[at]) runs.push({ isMatched: isMatched[at], text: "" });
      runs.at(-1).text += letter;
      at += folded(letter).length;
    }
    node.replaceWith(...runs.map((run) => (run.isMatched ? element("mark", "", run.text) : run.text)));
  });
}

const isolated = (text) => element("bdi", "", text);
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
    const texts = [item.id, item.target, ...(item.categories ?? []), item.text, data.items[item.partner]?.text];
    item.searched = folded(texts.join("\n"));
  });
  data.searched = data.strings.map(folded);
  data.names = new Map(data.names);
  data.models = new Map(data.models);
  return data;
}

// The answer that this one is compared with, or -1: another model's, or else that on the other side.
function rivalRow(data, item, row, against) {
  const [model, tunedOn, task] = data.cells[data.cell[row]];
  const other = against ? item : data.items[item.partner];
  const adapters = [tunedOn, against ? "" : tunedOn && other?.subset];
  const rows = [];
  for (let at = other?.start; at < other?.end; at++) {
    const [itsModel, itsAdapter, itsTask] = data.cells[data.cell[at]];
    const fits = against || adapters.includes(itsAdapter);
    if (itsModel === (against || model) && itsTask === task && fits) rows.push([at, itsAdapter]);
  }
  return (rows.find(([, adapter]) => adapter === tunedOn) ?? rows[0] ?? [-1])[0];
}

function hasOutcome(data, item, row, outcome, against) {
  const isRight = (at) => OUTCOME_SIGNS[data.outcomes[data.outcome[at]]] === "✓";
  if (outcome === FAILING) return !isRight(row);
  if (outcome === LOST) return !isRight(row) && isRight(rivalRow(data, item, row, against));
  return !outcome || data.outcomes[data.outcome[row]] === outcome;
}

// The items that pass the filters, each with the answers that do.
function select(data, { model, subset, task, label, category, outcome, against, search }) {
  const needle = folded(search.trim());
  const cellPasses = data.cells.map(
    ([name, , cellTask]) => (!model || name === model) && (!task || cellTask === task),
  );
  const holdsNeedle = needle ? data.searched.map((text) => text.includes(needle)) : [];
  const matches = [];
  for (const item of data.items) {
    if ((subset && item.subset !== subset) || (category && !item.categories?.includes(category))) continue;
    const itemMatches = item.searched.includes(needle);
    const rows = [];
    for (let row = item.start; row < item.end; row++) {
      if (!cellPasses[data.cell[row]] || !hasOutcome(data, item, row, outcome, against)) continue;
      if (label && item.target !== label && data.strings[data.answer[row]] !== label) continue;
      if (itemMatches || holdsNeedle[data.answer[row]] || holdsNeedle[data.raw[row]]) rows.push(row);
    }
    if (rows.length || (itemMatches && !model && !task && !label && !outcome)) matches.push({ item, rows });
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
      if (part) turn.append(tame(part.slice(role.length)));
    });
  });
  const text = element("div", "conversation", ...turns);
  if (text.textContent.length <= LONG_TEXT) return text;
  const more = element("button", "more", "Show all of it");
  text.classList.add("long");
  more.addEventListener("click", () => {
    text.classList.remove("long");
    more.remove();
  });
  return element("div", "", text, more);
}

function passages(data, item) {
  const roles = data.terms.roles.map((role) => `${role}:`);
  const whole = ({ text, choices = [] }) =>
    passage(roles, [[text, ...choices.map((option) => `• ${option}`)].join("\n")]);
  const side = (shown) => element("div", "", element("h4", "", data.names.get(shown.subset)), whole(shown));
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

function answerLine(data, item, row, against) {
  const [model, tunedOn, task] = data.cells[data.cell[row]];
  const outcome = data.outcomes[data.outcome[row]];
  const [answer, raw, reason] = ["answer", "raw", "reason"].map((name) => data.strings[data[name][row]]);
  const by = [task.toUpperCase(), data.models.get(model), tunedOn && `tuned on ${tunedOn}`];
  for (const [metric, scores] of Object.entries(data.scores)) {
    if (outcome !== "correct" && scores[row] !== null) by.push(`${metric} ${scores[row]}`);
  }
  const small = (text) => (text ? element("small", "", text) : "");
  const rival = rivalRow(data, item, row, against);
  const rivalLine = () => {
    const who = against ? data.models.get(against) : `In ${data.names.get(data.items[item.partner].subset)}`;
    const said = data.strings[data.answer[rival]];
    return element("small", "", isolated(who), ": ", isolated(said), ` (${data.outcomes[data.outcome[rival]]})`);
  };
  return element(
    "li", "answer",
    element("span", `outcome ${outcome}`, `${OUTCOME_SIGNS[outcome] ?? "!"} ${outcome}`),
    element(
      "span", "said",
      answer ? isolated(answer) : element("span", "muted", "no answer"),
      small(raw.toLowerCase() !== answer.toLowerCase() && raw && `Raw output: ${raw}`),
      small(reason),
      rival >= 0 ? rivalLine() : "",
    ),
    element("span", "by", ...dotted(by)),
  );
}

// A free reply, beside the one that it is set against.
function replyLine(data, item, row, against) {
  const reply = (at) => {
    const outcome = data.outcomes[data.outcome[at]];
    const [said, reason] = ["answer", "reason"].map((name) => data.strings[data[name][at]]);
    return element(
      "div", "said",
      element("span", `outcome ${outcome}`, `${OUTCOME_SIGNS[outcome] ?? "!"} ${outcome} `),
      element("span", "by", isolated(data.models.get(data.cells[data.cell[at]][0]))),
      passage([], [said]),
      reason ? element("p", "note", reason) : "",
    );
  };
  const rival = rivalRow(data, item, row, against);
  return element("li", rival >= 0 ? "reply pair" : "reply", rival >= 0 ? reply(rival) : "", reply(row));
}

const dotted = (facts) => facts.filter(Boolean).flatMap((fact, index) => [index ? " · " : "", isolated(fact)]);

function answerList(data, item, rows, against, mark) {
  if (!rows.length) return element("p", "note", `No model was asked this ${data.terms.text}.`);
  const lines = (some) => some.map((row) => (data.has_replies ? replyLine : answerLine)(data, item, row, against));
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

function card(data, { item, rows }, against, mark) {
  const origin = item.source ? `synthetic${item.method ? `, ${item.method}` : ""}` : "";
  const facts = dotted([data.names.get(item.subset), origin, ...(item.categories ?? []), item.split, item.id]);
  const target = item.target ? element("h3", "", element("span", "muted", "Target: "), isolated(item.target)) : "";
  return element(
    "article", data.has_replies ? "item replies" : "item",
    element("header", "", target, element("small", "", ...facts)),
    element("div", "", passages(data, item), item.edits?.length ? editLog(item.edits) : ""),
    answerList(data, item, rows, against, mark),
  );
}

function offerChoices(filters, data) {
  const distinct = (values) => [...new Set(values)].filter(Boolean).sort().map((value) => [value, value]);
  const hasRivals = data.models.size > 1 || data.items.some((item) => data.items[item.partner]);
  const labels = distinct(data.items.map((item) => item.target));
  const choices = {
    model: [...data.models],
    subset: [...data.names].map(([subset, name]) => [subset, data.synthetic.includes(subset) ? `${name} (synthetic)` : name]),
    task: distinct(data.cells.map(([, , task]) => task)).map(([name]) => [name, name.toUpperCase()]),
    label: labels.length <= MOST_CHOICES ? labels : [],
    category: distinct(data.items.flatMap((item) => item.categories ?? [])),
    outcome: [
      ...distinct(data.outcomes),
      [FAILING, "failing: all that did not go well"],
      ...(hasRivals ? [[LOST, "lost: went well only in what it is set against"]] : []),
    ],
    against: [...data.models],
  };
  for (const [name, options] of Object.entries(choices)) {
    const all = ["", name === "against" ? "Its other side" : "All"];
    filters.elements[name].replaceChildren(...[all, ...options].map(([value, text]) => new Option(tame(text), value)));
    filters.elements[name].parentNode.hidden = options.length < (name === "model" ? 1 : 2);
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
    list.replaceChildren(...shown.map((match) => card(data, match, filters.elements.against.value, mark)));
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
    if (data.note) status.append(`. ${data.note}`);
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
