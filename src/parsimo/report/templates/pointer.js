// What the pointer does on a chart: it lights and picks the design under it, and drags a range along an axis.
// Plotly's own hover knows only the corners of lines, and prefers a small dot to the large one that covers it.

const REACH = 8;
const LEAST_DRAG = 5;

class Pointer {
  constructor(chart) {
    this.chart = chart;
    this.frame = chart.group.querySelector(".frame");
    [this.rails, this.light] = this.frame.querySelector(".overlay").children;
    this.tip = this.frame.querySelector(".tip");
    this.frame.onpointermove = (event) => this.hover(event.buttons ? null : this.under(event), event);
    this.frame.onpointerleave = () => this.hover(null);
    this.frame.onpointerdown = (event) => event.button === 0 && this.press(event);
  }

  // Keeps the rails on the axes, after a zoom or a resize too.
  follow() {
    const { plot } = this.chart;
    plot.removeAllListeners("plotly_afterplot");
    plot.on("plotly_afterplot", () => this.drawRails());
    this.drawRails();
  }

  place({ clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  pixels(trace, i) {
    const layout = this.chart.plot._fullLayout;
    const [across, up] = [layout.xaxis, trace.yaxis ? layout.yaxis2 : layout.yaxis];
    return [across._offset + across.d2p(trace.x[i]), up._offset + up.d2p(trace.y[i])];
  }

  inPlot([x, y]) {
    const { xaxis, yaxis } = this.chart.plot._fullLayout;
    return [[x, xaxis], [y, yaxis]].every(([at, axis]) => at >= axis._offset && at <= axis._offset + axis._length);
  }

  // The nearest point of the topmost trace that covers the pointer, or else the nearest within reach.
  under(event) {
    const { plot, reads } = this.chart;
    const at = this.place(event);
    if (!reads || !plot.data || !this.inPlot(at)) return null;
    let nearest = null;
    for (const trace of [...plot.data].reverse()) {
      if (!trace.rows || trace.visible === "legendonly" || (trace.meta === "pick" && !reads.axes)) continue;
      let own = { distance: REACH };
      trace.rows.forEach((row, i) => {
        if (reads.axes && (trace.x[i] === null || trace.x[i + 1] === null)) return;
        const distance = distanceToSegment(at, this.pixels(trace, i), this.pixels(trace, reads.axes ? i + 1 : i));
        if (distance < own.distance) own = { distance, row, trace, i };
      });
      // Lines are thin, so none hides another.
      if (own.trace && own.distance <= (reads.axes ? 0 : trace.marker.size / 2 + 0.5)) return own;
      if (trace.uid === "faded" && nearest?.distance < 2) break;
      if (own.trace && !(nearest?.distance <= own.distance)) nearest = own;
    }
    return nearest;
  }

  hover(found, event) {
    this.frame.classList.toggle("pointing", Boolean(found));
    this.tip.hidden = !found;
    if (!found) return this.light.removeAttribute("d");
    const { trace, row, i } = found;
    const { axes, x, y, shade } = this.chart.reads;
    const [across, up] = this.pixels(trace, i);
    const corners = axes?.map((_, k) => this.pixels(trace, trace.rows.indexOf(row) + k));
    this.light.setAttribute("d", axes ? `M${corners.join("L")}` : `M${across - 8},${up}a8,8 0 1 0 16,0a8,8 0 1 0 -16,0`);
    const named = (axes?.map((axis) => axis.column) ?? [x, y, shade]).map((index) => columns[index]).filter((column) => column?.name);
    const lines = named.slice(0, 12).map((column) => `${column.name.slice(0, 60)} = ${text(column, row)}`);
    this.tip.textContent = [`trial ${text(columns[TRIAL], row)}, ${text(columns[STATUS], row)}`, ...lines].join("\n");
    const [left, top] = this.place(event);
    const inside = (at, size, room) => `${Math.max(at + 16 + size > room ? at - 16 - size : at + 16, 0)}px`;
    this.tip.style.left = inside(left, this.tip.offsetWidth, this.frame.clientWidth);
    this.tip.style.top = inside(top, this.tip.offsetHeight, this.frame.clientHeight);
  }

  press(event) {
    const [found, from, rail] = [this.under(event), this.place(event), event.target.rail];
    const listening = new AbortController();
    const on = (type, listener) => addEventListener(type, listener, { signal: listening.signal });
    let dragged = false;
    if (rail) event.preventDefault();
    on("pointermove", (move) => {
      const to = this.place(move);
      dragged ||= Math.hypot(to[0] - from[0], to[1] - from[1]) >= LEAST_DRAG;
      if (rail && dragged) holding(this.frame, () => narrowTo(withRange(rail.column, ...dragRange(rail, from[rail.along], to[rail.along]))));
    });
    on("pointercancel", () => listening.abort());
    on("pointerup", () => {
      listening.abort();
      if (dragged) return;
      if (found) pick(found.row, this.frame);
      else if (rail && rangeOn(rail.column)) narrowTo(withRange(rail.column));
    });
  }

  // The axes that show a column of numbers. A rail runs `along` x (0) or y (1), `beside` a span of the other.
  railList() {
    const { xaxis, yaxis } = this.chart.plot._fullLayout;
    const { axes, x, y } = this.chart.reads;
    const rail = (index, along, axis, beside, toAxis = (value) => value, fromAxis = toAxis) => ({
      column: columns[index],
      along,
      beside,
      span: [axis._offset, axis._offset + axis._length],
      pixel: (value) => axis._offset + axis.d2p(toAxis(value)),
      value: (pixel) => fromAxis(axis.p2d(pixel - axis._offset)),
    });
    const foot = yaxis._offset + yaxis._length;
    const rails = axes?.map((axis, i) => {
      const at = xaxis._offset + xaxis.d2p(i);
      return rail(axis.column, 1, yaxis, [at - 9, at + 9], (value) => heightOn(axis, value), (height) => axis.worst + height * (axis.best - axis.worst));
    }) ?? [rail(x, 0, xaxis, [foot, foot + 24]), rail(y, 1, yaxis, [xaxis._offset - 36, xaxis._offset])];
    return rails.filter(({ column }) => column?.name && !column.labels);
  }

  drawRails() {
    const rectangle = (kind, { along, beside }, span) => {
      const [[x, right], [y, bottom]] = along ? [beside, span] : [span, beside];
      const shape = this.rails.appendChild(document.createElementNS(this.rails.namespaceURI, "rect"));
      Object.entries({ class: kind, x, y, width: right - x, height: bottom - y }).forEach((pair) => shape.setAttribute(...pair));
      return shape;
    };
    this.rails.replaceChildren();
    for (const rail of this.railList()) {
      const range = rangeOn(rail.column);
      if (range) {
        const values = rail.span.map(rail.value);
        const ends = range.map((end) => rail.pixel(Math.min(Math.max(end, Math.min(...values)), Math.max(...values))));
        if (ends.every(Number.isFinite)) rectangle("range", rail, ends.sort((a, b) => a - b));
      }
      rectangle(`rail along-${"xy"[rail.along]}`, rail, rail.span).rail = rail;
    }
    this.markIfOutside();
  }

  // A design that is shown but lies beyond the axes gets a dashed ring at the edge.
  markIfOutside() {
    const { plot, reads } = this.chart;
    const trace = plot.data.find(({ meta }) => meta === "pick");
    const at = trace && !reads.axes && this.pixels(trace, 0);
    if (!at || at.some(Number.isNaN) || this.inPlot(at)) return;
    const { xaxis, yaxis } = plot._fullLayout;
    const [cx, cy] = [xaxis, yaxis].map((axis, i) => Math.min(Math.max(at[i], axis._offset), axis._offset + axis._length));
    const ring = this.rails.appendChild(document.createElementNS(this.rails.namespaceURI, "circle"));
    Object.entries({ class: "outside", cx, cy, r: 8 }).forEach((pair) => ring.setAttribute(...pair));
  }
}

function distanceToSegment([x, y], [ax, ay], [bx, by]) {
  const [dx, dy] = [bx - ax, by - ay];
  const share = Math.min(Math.max(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy || 1), 0), 1);
  return Math.hypot(x - ax - share * dx, y - ay - share * dy);
}

// Each end is rounded to what a pixel tells apart. One that is dragged off the axis stays open.
function dragRange(rail, from, to) {
  const ends = [from, to].map((pixel) => {
    const value = rail.value(pixel);
    if (pixel < rail.span[0] || pixel > rail.span[1]) return value > rail.value((rail.span[0] + rail.span[1]) / 2) ? Infinity : -Infinity;
    const step = 10 ** Math.floor(Math.log10(Math.abs(rail.value(pixel + 1) - value)));
    return step ? Number((Math.round(value / step) * step).toPrecision(15)) : value;
  });
  return ends.sort((a, b) => a - b);
}
