// Each tensor's error in a port, as a column on a logarithmic scale, with a tick at its step of quantization.

function drawErrors(root, { tensors, legend }) {
  const sizes = tensors.flatMap(([, error, step]) => [error, step]).filter(value => value > 0).map(Math.log10);
  const top = sizes.length ? Math.floor(largestOf(sizes)) + 1 : 0;
  const floor = sizes.length ? Math.ceil(-largestOf(sizes.map(size => -size))) - 2 : -8;
  const hint = "One column for each weight, in the order of the table. Choose one to read it.";
  const readout = element("p", { class: "readout", "aria-live": "polite" }, hint);
  const cursor = element("rect", { class: "band", y: 0, width: 0 });
  const svg = element("svg", {
    tabindex: 0, role: "img", "aria-label": "The largest error of each weight. The arrow keys read its values.",
    focus: () => point(at), keydown: onKey, pointerdown: onPointer, pointermove: onPointer,
  });
  let at = 0, pitch;

  function onPointer(event) {
    point(Math.floor((event.clientX - svg.getBoundingClientRect().left - MARGIN.left) / pitch));
  }

  function point(number) {
    at = Math.max(0, Math.min(tensors.length - 1, number));
    readout.textContent = tensors[at].at(-1);
    cursor.setAttribute("x", MARGIN.left + at * pitch);
    cursor.setAttribute("width", Math.max(1, pitch));
  }

  function onKey(event) {
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: Infinity }[event.key];
    if (to === undefined || event.altKey || event.metaKey) return;
    point(to);
    event.preventDefault();
  }

  function draw() {
    const { width, height } = svg.getBoundingClientRect(), bottom = height - 8, right = width - MARGIN.right;
    const y = value => (value > 0 ? bottom - shareOf(Math.log10(value), floor, top) * (bottom - MARGIN.top) : bottom);
    pitch = Math.min(64, (right - MARGIN.left) / tensors.length);
    cursor.setAttribute("height", bottom);
    svg.replaceChildren(cursor);
    for (const power of [floor, ...ticks(floor + 1, top, 5, 1)]) {
      const level = y(10 ** power);
      svg.append(element("line", { class: "grid", x1: MARGIN.left, x2: right, y1: level, y2: level }));
      svg.append(element("text", { x: MARGIN.left - 6, y: level + 4, "text-anchor": "end" }, power === floor ? "0" : `1e${power}`));
    }
    // Faults come last, so that none is painted over where columns are narrower than a pixel.
    for (const [number, [tone, error, step]] of [...tensors.entries()].sort((a, b) => (a[1][0] === "error") - (b[1][0] === "error"))) {
      const x = MARGIN.left + (number + 0.15) * pitch, thickness = Math.max(tone === "error" ? 2 : 1, 0.7 * pitch);
      const level = error === null ? MARGIN.top : Math.min(y(error), bottom - 2);
      svg.append(element("rect", { class: error === null ? "column unmeasured" : "column", "data-tone": tone, x, y: level, width: thickness, height: bottom - level }));
      if (tone !== "changed") svg.append(element("text", { class: "broken", x: x + thickness / 2, y: level - 3, "text-anchor": "middle" }, tone === "error" ? "✕" : "?"));
      if (step > 0) svg.append(element("line", { class: "step", x1: x - 0.1 * pitch, x2: x + 0.8 * pitch, y1: y(step), y2: y(step) }));
    }
  }

  const keys = legend.map(([tone, words]) => element("span", {}, element("i", { "data-tone": tone }), words));
  if (tensors.some(([, , step]) => step > 0)) keys.push(element("span", {}, "— one step of the quantization"));
  if (tensors.some(([, error]) => error === null)) keys.push(element("span", {}, "an empty column has no error to measure"));
  root.classList.add("chart");
  root.append(element("p", { class: "legend" }, ...keys), svg, readout);
  drawToWidth(root, draw);
}
