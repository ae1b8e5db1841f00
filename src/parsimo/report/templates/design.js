"use strict";
// The designs that the page carries, and the card that shows one. Users' text enters only as textContent.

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

const firstCard = document.querySelector(".design") ?? document.querySelector("template").content.firstElementChild;

function pick(section, row) {
  const card = section.querySelector(".design") ?? section.appendChild(firstCard.cloneNode(true));
  fill(card, row);
  section.dispatchEvent(new CustomEvent("pick", { detail: row }));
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

if (designs.answer !== null) fill(firstCard, designs.answer);
