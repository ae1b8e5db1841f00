"use strict";
// Users' text enters the page only through textContent. Chart labels arrive escaped.

const PAGE_ROWS = 15;
const MOST_COLUMNS_OF_A_ROLE = 50;

const designs = JSON.parse(document.getElementById("designs").textContent);
const { columns, rows } = designs;
const values = new Float64Array(bytes(designs.values).buffer);
const levels = bytes(designs.level);
const states = bytes(designs.state);
const [TRIAL, STATUS] = [0, 1];
const FAILURE = columns.findIndex((column) => column.role === "note" && column.labels);

function bytes(base64) {
  const text = atob(base64);
  const array = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) array[i] = text.charCodeAt(i);
  return array;
}

function columnValues(column) {
  return values.subarray(column * rows, (column + 1) * rows);
}

// `number` in words.py writes the same.
function number(value) {
  if (Number.isNaN(value)) return "\u2013";
  const rounded = Number(value.toPrecision(6));
  const size = Math.abs(rounded);
  return size && (size < 1e-4 || size >= 1e6) ? rounded.toExponential().replace("+", "") : String(rounded);
}

function text(column, row) {
  const { labels, whole } = columns[column];
  const value = values[column * rows + row];
  return labels ? labels[value] : whole ? String(value) : number(value);
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

// The design card

const firstCard = document.querySelector(".design") ?? document.querySelector("template").content.firstElementChild;

function pick(section, row) {
  const card = section.querySelector(".design") ?? section.appendChild(firstCard.cloneNode(true));
  fill(card, row);
  section.querySelectorAll(".chart").forEach((chart) => mark(chart, row));
  return card;
}

function fill(card, row) {
  for (const cell of card.querySelectorAll("[data-column]")) cell.textContent = text(Number(cell.dataset.column), row);
  for (const line of card.querySelectorAll("[data-gauge]")) {
    const at = (row * levels.length) / rows + Number(line.dataset.gauge);
    line.dataset.state = line.querySelector(".word span").textContent = designs.states[states[at]];
    line.style.setProperty("--level", `${levels[at]}%`);
  }
  const reason = card.querySelector(".reason");
  reason.textContent = FAILURE < 0 ? "" : text(FAILURE, row);
  reason.hidden = !reason.textContent;
  if (designs.answer !== null) {
    const back = card.querySelector(".back");
    back.hidden = row === designs.answer;
    back.onclick = () => pick(card.closest("section"), designs.answer);
    card.querySelector(".answer-only").hidden = !back.hidden;
  }
  card.querySelector(".exact").hidden = false;
  card.querySelector(".exact pre").textContent = columns
    .map(({ name, role, labels }, column) => {
      if (!["variable", "objective", "output"].includes(role)) return "";
      return `${name} = ${labels ? text(column, row) : values[column * rows + row]}\n`;
    })
    .join("");
}

// Charts

function mark(chart, row) {
  chart.pickedRow = row;
  const trial = columnValues(TRIAL)[row];
  const [x, y] = [[], []];
  for (const trace of chart.data.filter((trace) => trace.customdata && !trace.yaxis)) {
    trace.customdata.forEach((id, i) => id === trial && x.push(trace.x[i]) && y.push(trace.y[i]));
  }
  const index = chart.data.findIndex((trace) => trace.meta === "pick");
  if (index >= 0) Plotly.restyle(chart, { x: [x], y: [y] }, index);
}

async function setUpCharts(group) {
  const figures = JSON.parse(group.querySelector("script").textContent);
  const chart = group.querySelector(".chart");
  const tabs = [...group.querySelectorAll(".tabs button")];
  // The buttons are listed, since Plotly's own set can send a chart to its cloud.
  const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "autoScale2d", "resetScale2d"]] };

  async function show(index) {
    tabs.forEach((tab, i) => (tab.ariaPressed = i === index));
    await Plotly.newPlot(chart, { ...structuredClone(figures[index]), config });
    if (chart.pickedRow !== undefined) mark(chart, chart.pickedRow);
    chart.on("plotly_click", ({ points }) => {
      const row = columnValues(TRIAL).indexOf(points[0].customdata);
      if (row >= 0) pick(group.closest("section"), row);
    });
  }
  tabs.forEach((tab, index) => (tab.onclick = () => show(index)));
  await show(0);
}

// The table

function setUpTable(section) {
  const [head, body, filter, place] = ["thead tr", "tbody", "select", "output"].map((part) => section.querySelector(part));
  const [previous, next] = ["#previous", "#next"].map((part) => section.querySelector(part));
  const counts = {};
  const listed = [...columns.keys()].filter((column) => !["value", "margin"].includes(columns[column].role));
  const shown = listed.filter((column) => {
    const { role } = columns[column];
    return (counts[role] = (counts[role] ?? 0) + 1) <= MOST_COLUMNS_OF_A_ROLE;
  });
  if (shown.length < listed.length) {
    const left = (listed.length - shown.length).toLocaleString("en");
    section.querySelector("#columns-left-out").textContent = `${left} more columns are under a design's exact values.`;
  }
  const order = Array.from({ length: rows }, (_, row) => row);
  const alignment = (column) => (columns[column].labels ? "" : "n");
  let [matching, first] = [order, 0];

  function draw() {
    body.replaceChildren();
    for (const row of matching.slice(first, first + PAGE_ROWS)) {
      const line = add(body, "tr", { tabIndex: 0 });
      for (const column of shown) add(line, "td", { textContent: text(column, row), className: alignment(column) });
      line.onkeydown = (event) => event.key === "Enter" && line.click();
      line.onclick = () => {
        for (const other of body.children) other.ariaSelected = other === line;
        pick(section, row).querySelector(".objectives").scrollIntoView({ block: "nearest" });
      };
    }
    const [from, to, all] = [first + 1, first + body.children.length, matching.length].map((n) => n.toLocaleString("en"));
    place.textContent = `${from} to ${to} of ${all}`;
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= matching.length;
  }

  function restart() {
    const status = columnValues(STATUS);
    matching = filter.value === "" ? order : order.filter((row) => status[row] === Number(filter.value));
    first = 0;
    draw();
  }

  function sort(heading, column) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of head.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const keys = columnValues(column);
    // Missing values go last either way.
    order.sort((a, b) => Number.isNaN(keys[a]) - Number.isNaN(keys[b]) || sign * (keys[a] - keys[b]) || a - b);
    restart();
  }

  for (const column of shown) {
    const heading = add(head, "th", { className: `${columns[column].role} ${alignment(column)}` });
    add(heading, "button", { textContent: columns[column].name });
    heading.onclick = () => sort(heading, column);
  }
  columns[STATUS].labels.forEach((label, value) => add(filter, "option", { textContent: label, value }));
  filter.onchange = restart;
  previous.onclick = () => ((first -= PAGE_ROWS), draw());
  next.onclick = () => ((first += PAGE_ROWS), draw());
  draw();
}

if (designs.answer !== null) fill(firstCard, designs.answer);
setUpTable(document.getElementById("evaluations"));
Promise.all([...document.querySelectorAll(".charts")].map(setUpCharts)).then(() => (document.body.dataset.ready = ""));
