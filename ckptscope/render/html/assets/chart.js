// A line chart. A pointer, a finger or the arrow keys read its values off; dragging, pinching or the buttons zoom.

const LINE_COLOURS = ["#1a85d0", "#d98200", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const LINE_DASHES = ["none", "6 3", "2 2", "8 3 2 3", "12 4", "1 4"];
const MARGIN = { left: 52, right: 12, top: 18, bottom: 22 };
const SHORTEST_DRAG = 8;
const RESTART_LABEL_WIDTH = 110;

function ticks(low, high, about, least = 0) {
  const rough = (high - low) / about, unit = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(least, unit * [1, 2, 5, 10].find(factor => factor * unit >= rough));
  const first = Math.ceil(low / step);
  const values = Array.from({ length: about + 1 }, (_, number) => Number(((first + number) * step).toPrecision(12)));
  return rough > 0 && Number.isFinite(step) ? values.filter(value => value <= high) : [low];
}

// Halves, since the span of two doubles can overflow.
const shareOf = (value, from, to) => (to / 2 > from / 2 ? (value / 2 - from / 2) / (to / 2 - from / 2) : 0.5);

// Reports a pointer's place, a mouse's drag and a pinch, in pixels from the left of `node`.
function followPointers(node, { onPoint, onDrag, onDrop, onPinch }) {
  const down = new Map(), placeOf = event => event.clientX - node.getBoundingClientRect().left;
  node.addEventListener("pointerdown", event => {
    down.set(event.pointerId, placeOf(event));
    node.setPointerCapture(event.pointerId);
    if (down.size === 1) onPoint(placeOf(event));
  });
  node.addEventListener("pointermove", event => {
    const place = placeOf(event), start = down.get(event.pointerId);
    if (down.size === 2 && start !== undefined) {
      const before = [...down.values()];
      down.set(event.pointerId, place);
      return onPinch(before, [...down.values()]);
    }
    onPoint(place);
    if (start !== undefined && event.pointerType === "mouse") onDrag(start, place);
    else if (start !== undefined) down.set(event.pointerId, place);
  });
  for (const name of ["pointerup", "pointercancel"]) {
    node.addEventListener(name, event => {
      if (down.has(event.pointerId)) onDrop(down.get(event.pointerId), placeOf(event));
      down.delete(event.pointerId);
    });
  }
}

function drawChart(root, { title, unit, lines, low, high, restarts, logged }) {
  const steps = [...new Set(lines.flatMap(([, points]) => points.map(([step]) => step)))].sort((a, b) => a - b);
  const whole = [steps[0], steps.at(-1)], drawn = lines.reduce((sum, [, points]) => sum + points.length, 0);
  const stroke = number => ({ stroke: LINE_COLOURS[number], "stroke-dasharray": LINE_DASHES[number] });
  const notes = [
    lines.some(([, points]) => points.some(([, value]) => value !== null && value > high)) && "▲ marks a value far above the scale.",
    lines.some(([, , superseded]) => superseded.length) && "The faint line is what a restart replaced.",
    logged > drawn && `Thinned to ${numberText(drawn)} of ${numberText(logged)} points; spikes and NaN are kept.`,
  ].filter(Boolean).join(" ");
  const hint = matchMedia("(pointer: coarse)").matches ? "Touch to read a value, pinch to zoom." : "Point to read a value, drag to zoom.";
  const readout = element("p", { class: "readout", "aria-live": "polite" }, hint);
  const cursor = element("line", { class: "cursor", visibility: "hidden" });
  const band = element("rect", { class: "band", y: MARGIN.top, width: 0 });
  const svg = element("svg", {
    tabindex: 0, role: "img", "aria-label": `${title} from ${unit} ${whole[0]} to ${whole[1]}. The arrow keys read its values.`,
    pointerleave: event => event.pointerType === "mouse" && rest(), blur: rest, focus: () => point(at), keydown: onKey,
  });
  const button = (label, sign, click) => element("button", { type: "button", "aria-label": `${label} ${title}`, click }, sign);
  const zoomOut = button("Show all of", "All", showAll);
  let at = steps.length - 1, range = whole, beforePinch, x, stepAt;

  function nearest(place) {
    const step = stepAt(place);
    return steps.reduce((best, other, n) => (Math.abs(other - step) < Math.abs(steps[best] - step) ? n : best), 0);
  }

  function point(number) {
    at = Math.max(steps.findIndex(step => step >= range[0]), Math.min(steps.findLastIndex(step => step <= range[1]), number));
    const values = lines.flatMap(([name, points]) => {
      const found = points.findLast(([step]) => step === steps[at]);
      return found ? [`${name} ${found[1] === null ? "NaN or Inf" : numberText(found[1])}`.trim()] : [];
    });
    readout.textContent = `${unit} ${numberText(steps[at])}: ${values.join(", ")}`;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(steps[at]));
    cursor.setAttribute("visibility", "visible");
  }

  function rest() {
    readout.textContent = hint;
    cursor.setAttribute("visibility", "hidden");
  }

  function show(to) {
    range = to;
    draw();
    rest();
  }

  // Inside the whole run, and with two points at least.
  function possible(from, to) {
    const span = Math.min(to - from, whole[1] - whole[0]), start = Math.max(whole[0], Math.min(from, whole[1] - span));
    return steps.filter(step => step >= start && step <= start + span).length < 2 ? range : [start, start + span];
  }

  function zoomTo(from, to) {
    const wanted = possible(from, to);
    if (wanted !== range) zoomedIn(show, range, wanted);
  }

  function zoomIn() {
    const quarter = (range[1] - range[0]) / 4;
    const middle = Math.max(range[0] + quarter, Math.min(steps[at], range[1] - quarter));
    zoomTo(middle - quarter, middle + quarter);
  }

  function showAll() {
    zoomedOut(show, whole, Infinity);
  }

  function onKey(event) {
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, PageDown: at - 20, PageUp: at + 20, Home: 0, End: Infinity }[event.key];
    if (event.altKey || event.metaKey || event.ctrlKey) return;
    if (to !== undefined) point(to);
    else if (event.key === "+") zoomIn();
    else if (event.key === "Escape") showAll();
    else return;
    event.preventDefault();
  }

  followPointers(svg, {
    onPoint: place => point(nearest(place)),
    onDrag(from, to) {
      band.setAttribute("x", Math.min(from, to));
      band.setAttribute("width", Math.abs(to - from));
    },
    onDrop(from, to) {
      band.setAttribute("width", 0);
      if (beforePinch) zoomedIn(show, beforePinch, range);
      else if (Math.abs(to - from) >= SHORTEST_DRAG) zoomTo(stepAt(Math.min(from, to)), stepAt(Math.max(from, to)));
      beforePinch = null;
    },
    // The steps under both fingers stay under them.
    onPinch([a, b], [newA, newB]) {
      const stretch = (b - a) / (newB - newA), from = stepAt(a) - (stepAt(newA) - range[0]) * stretch;
      if (!(stretch > 0 && Number.isFinite(stretch))) return;
      beforePinch ??= range;
      show(possible(from, from + (range[1] - range[0]) * stretch));
    },
  });

  // A zoomed chart fits the values that it shows.
  function valueRange(visible) {
    const values = visible.flatMap(([, points]) => points.map(([, value]) => value)).filter(value => value !== null);
    const usual = values.filter(value => value <= high), fitted = usual.length > 1 ? usual : values;
    return range === whole || !values.length ? [low, high] : [-largestOf(fitted.map(value => -value)), largestOf(fitted)];
  }

  function draw() {
    const { width, height } = svg.getBoundingClientRect(), [first, last] = range;
    const right = width - MARGIN.right, bottom = height - MARGIN.bottom, isShown = step => step >= first && step <= last;
    const visible = lines.map(([name, ...both]) => [name, ...both.map(points => points.filter(([step]) => isShown(step)))]);
    const [least, most] = valueRange(visible);
    const y = value => bottom - Math.max(0, Math.min(1, shareOf(value, least, most))) * (bottom - MARGIN.top);
    x = step => MARGIN.left + shareOf(step, first, last) * (right - MARGIN.left);
    stepAt = place => first + ((place - MARGIN.left) / (right - MARGIN.left)) * (last - first);
    const label = (text, attributes) => element("text", { "text-anchor": "middle", ...attributes }, text);
    const path = points => points
      .map(([step, value], n) => (value === null ? "" : `${n && points[n - 1][1] !== null ? "L" : "M"}${x(step)},${y(value)}`)).join("");
    zoomOut.hidden = first === whole[0] && last === whole[1];
    cursor.setAttribute("y1", MARGIN.top);
    cursor.setAttribute("y2", bottom);
    band.setAttribute("height", Math.max(0, bottom - MARGIN.top));
    svg.replaceChildren(band, cursor);
    for (const value of ticks(least, most, 5)) {
      svg.append(element("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }));
      svg.append(label(numberText(value), { x: MARGIN.left - 6, y: y(value) + 4, "text-anchor": "end" }));
    }
    svg.append(element("line", { class: "grid", x1: MARGIN.left, x2: right, y1: bottom, y2: bottom }));
    svg.append(label(unit, { x: 0, y: height - 5, "text-anchor": "start" }));
    for (const step of ticks(first, last, last > 1e4 ? 4 : 6, 1)) svg.append(label(numberText(step), { class: "tick", x: x(step), y: height - 5 }));
    let free = 0;
    for (const step of restarts.filter(isShown)) {
      svg.append(element("line", { class: "restart", x1: x(step), x2: x(step), y1: MARGIN.top - 4, y2: bottom }));
      const middle = Math.min(x(step), width - RESTART_LABEL_WIDTH / 2);
      if (middle < free) continue;
      svg.append(label(`restart at ${numberText(step)}`, { x: middle, y: MARGIN.top - 7 }));
      free = middle + RESTART_LABEL_WIDTH;
    }
    visible.forEach(([, points, superseded], number) => {
      svg.append(element("path", { class: "superseded", d: path(superseded), ...stroke(number) }));
      svg.append(element("path", { d: path(points), ...stroke(number) }));
      for (const [step, value] of points) {
        if (value !== null && value > most) svg.append(label("▲", { x: x(step), y: MARGIN.top + 4 }));
        else if (value !== null && points.length <= 30) svg.append(element("circle", { cx: x(step), cy: y(value), r: 2.5, fill: LINE_COLOURS[number] }));
      }
    });
    const broken = visible.flatMap(([, points]) => points.filter(([, value]) => value === null).map(([step]) => step));
    for (const step of new Set(broken)) svg.append(label("✕", { class: "broken", x: x(step), y: MARGIN.top + 4 }));
    if (broken.length) svg.append(label("NaN or Inf", { class: "broken", x: right + 4, y: MARGIN.top + 20, "text-anchor": "end" }));
  }

  const legend = lines.map(([name], number) => lines.some(([other]) => other) && element("span", {},
    element("svg", { "aria-hidden": true }, element("path", { d: "M0,4H24", ...stroke(number) })), name || "."));
  const buttons = element("span", { class: "zoom" }, zoomOut, button("Zoom into", "+", zoomIn));
  root.append(element("div", { class: "toolbar" }, element("h3", {}, title), element("p", { class: "legend" }, ...legend), buttons), svg, readout);
  if (notes) root.append(element("p", { class: "readout notes" }, notes));
  drawToWidth(root, draw);
}
