"use strict";
// The table of evaluations. Only one page of rows is ever in the document.

const PAGE_ROWS = 15;
const MOST_COLUMNS_OF_A_ROLE = 50;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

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

setUpTable(document.getElementById("evaluations"));
