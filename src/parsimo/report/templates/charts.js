"use strict";
// Draws the charts, whose labels arrive escaped, and keeps them in step with the picks.

function mark(chart, row) {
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
  const section = group.closest("section");
  let picked = null;

  async function show(index) {
    tabs.forEach((tab, i) => (tab.ariaPressed = i === index));
    await Plotly.newPlot(chart, { ...structuredClone(figures[index]), config });
    if (picked !== null) mark(chart, picked);
    chart.on("plotly_click", ({ points }) => {
      const row = columnValues(TRIAL).indexOf(points[0].customdata);
      if (row >= 0) pick(section, row);
    });
  }
  tabs.forEach((tab, index) => (tab.onclick = () => show(index)));
  section.addEventListener("pick", ({ detail }) => mark(chart, (picked = detail)));
  await show(0);
}

Promise.all([...document.querySelectorAll(".charts")].map(setUpCharts)).then(() => (document.body.dataset.ready = ""));
