// A line chart. The pointer or the arrow keys read its values off.

const LINE_COLOURS = ["#1a85d0", "#d98200", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const LINE_DASHES = ["none", "6 3", "2 2", "8 3 2 3", "12 4", "1 4"];
const MARGIN = { left: 52, right: 12, top: 18, bottom: 22 };

function ticks(low, high, about, least = 0) {
  const rough = (high - low) / about, unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(least, unit * [1, 2, 5, 10].find(factor => factor * unit >= rough));
  const first = Math.ceil(low / step);
  const values = Array.from({ length: about + 1 }, (_, number) => Number(((first + number) * step).toPrecision(12)));
  return rough > 0 && Number.isFinite(step) ? values.filter(value => value <= high) : [low];
}

function drawChart(root, { title, lines, low, high, restarts }) {
  const steps = [...new Set(lines.flatMap(([, points]) => points.map(([step]) => step)))].sort((a, b) => a - b);
  const [first, last] = [steps[0], steps.at(-1)];
  const stroke = number => ({ stroke: LINE_COLOURS[number], "stroke-dasharray": LINE_DASHES[number] });
  const isClipped = lines.some(([, points]) => points.some(([, value]) => value !== null && value > high));
  const hint = isClipped ? "▲ marks a value far above the scale." : "";
  const readout = element("p", { class: "readout", "aria-live": "polite" }, hint);
  const cursor = element("line", { class: "cursor", visibility: "hidden" });
  const svg = element("svg", {
    tabindex: 0, role: "img", "aria-label": `${title} from step ${first} to ${last}. The arrow keys read its values.`,
    pointermove: event => point(nearest(event.clientX - svg.getBoundingClientRect().left)),
    pointerleave: rest, blur: rest, focus: () => point(at), keydown: onKey,
  });
  let at = steps.length - 1, x;

  function nearest(position) {
    return steps.reduce((best, step, n) => (Math.abs(x(step) - position) < Math.abs(x(steps[best]) - position) ? n : best), 0);
  }

  function point(number) {
    at = Math.max(0, Math.min(steps.length - 1, number));
    const values = lines.flatMap(([name, points]) => {
      const found = points.findLast(([step]) => step === steps[at]);
      return found ? [`${name} ${found[1] === null ? "NaN or Inf" : numberText(found[1])}`.trim()] : [];
    });
    readout.textContent = `step ${numberText(steps[at])}: ${values.join(", ")}`;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(steps[at]));
    cursor.setAttribute("visibility", "visible");
  }

  function rest() {
    readout.textContent = hint;
    cursor.setAttribute("visibility", "hidden");
  }

  function onKey(event) {
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, PageDown: at - 20, PageUp: at + 20, Home: 0, End: Infinity }[event.key];
    if (to === undefined) return;
    point(to);
    event.preventDefault();
  }

  function draw() {
    const { width, height } = svg.getBoundingClientRect();
    const right = width - MARGIN.right, bottom = height - MARGIN.bottom;
    // Halves, since the span of two doubles can overflow.
    const share = (value, from, to) => (to / 2 > from / 2 ? Math.max(0, Math.min(1, (value / 2 - from / 2) / (to / 2 - from / 2))) : 0.5);
    const y = value => bottom - share(value, low, high) * (bottom - MARGIN.top);
    x = step => MARGIN.left + share(step, first, last) * (right - MARGIN.left);
    const label = (text, attributes) => element("text", { "text-anchor": "middle", ...attributes }, text);
    const path = points => points
      .map(([step, value], n) => (value === null ? "" : `${n && points[n - 1][1] !== null ? "L" : "M"}${x(step)},${y(value)}`)).join("");
    cursor.setAttribute("y1", MARGIN.top);
    cursor.setAttribute("y2", bottom);
    svg.replaceChildren(cursor);
    for (const value of ticks(low, high, 5)) {
      svg.append(element("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }));
      svg.append(label(numberText(value), { x: MARGIN.left - 6, y: y(value) + 4, "text-anchor": "end" }));
    }
    svg.append(element("line", { class: "grid", x1: MARGIN.left, x2: right, y1: bottom, y2: bottom }));
    svg.append(label("step", { x: 0, y: height - 5, "text-anchor": "start" }));
    for (const step of ticks(first, last, last > 1e5 ? 4 : 6, 1)) svg.append(label(numberText(step), { x: x(step), y: height - 5 }));
    restarts.forEach((step, number) => {
      svg.append(element("line", { class: "restart", x1: x(step), x2: x(step), y1: MARGIN.top - 4, y2: bottom }));
      if (!number) svg.append(label("restart", { x: x(step), y: MARGIN.top - 7 }));
    });
    lines.forEach(([, points, superseded], number) => {
      svg.append(element("path", { class: "superseded", d: path(superseded), ...stroke(number) }));
      svg.append(element("path", { d: path(points), ...stroke(number) }));
      for (const [step, value] of points) {
        if (value !== null && value > high) svg.append(label("▲", { x: x(step), y: MARGIN.top + 4 }));
        else if (value !== null && points.length <= 30) svg.append(element("circle", { cx: x(step), cy: y(value), r: 2.5, fill: LINE_COLOURS[number] }));
      }
    });
    const broken = lines.flatMap(([, points]) => points.filter(([, value]) => value === null).map(([step]) => step));
    for (const step of new Set(broken)) svg.append(label("✕", { class: "broken", x: x(step), y: MARGIN.top + 4 }));
    if (broken.length) svg.append(label("NaN or Inf", { class: "broken", x: right + 4, y: MARGIN.top - 8, "text-anchor": "end" }));
  }

  const legend = lines.map(([name], number) => lines.some(([other]) => other) && element("span", {},
    element("svg", { "aria-hidden": true }, element("path", { d: "M0,4H24", ...stroke(number) })), name || "."));
  root.append(element("div", { class: "toolbar" }, element("h3", {}, title), element("p", { class: "legend" }, ...legend)), svg, readout);
  drawToWidth(root, draw);
}
