// A model as boxes, which dagre places, and arrows. A box that stands for a repeating stretch opens when it is chosen.

const BOX_WIDTH = 236;
const BOX_LINE = 17;

function drawModel(root, { boxes, folds, legend }) {
  const closed = new Set(folds), isWired = boxes.some(([, , inputs]) => inputs.length);
  const hint = [
    !isWired && "The file does not say how they are connected.",
    "Choose a box for its whole name and details.",
    folds.length && "A stacked box is a stretch that repeats, and opens.",
  ].filter(Boolean).join(" ");
  const readout = element("p", { class: "readout", "aria-live": "polite" }, hint);
  const sheet = element("div", { class: isWired ? "sheet" : "sheet loose" });
  const view = element("div", { class: "view", role: "group", "aria-label": "Drawing of the model", keydown: onKey }, sheet);
  const refold = element("button", { type: "button", click: () => (folds.forEach(fold => closed.add(fold)), draw()) }, "Fold again");

  function boxButton([title, lines, , tone, word, notes, isInput], number, fold) {
    const told = [title, ...lines, word, ...notes].filter(Boolean).join("\n");
    return element("button", {
      type: "button", tabindex: -1, "data-tone": tone, "data-number": number, "aria-label": told,
      class: `box${fold ? " fold" : ""}${isInput ? " input" : ""}`,
      style: `height:${(1 + lines.length + Boolean(word)) * BOX_LINE + 10}px`,
      focus: () => (readout.textContent = told),
      click: () => (fold ? open(fold) : (readout.textContent = told)),
    }, element("b", {}, fold ? title : tail(title, BOX_WIDTH - 6)), ...lines.map(line => element("span", {}, line)), word && element("em", {}, word));
  }

  function open(fold) {
    closed.delete(fold);
    draw();
    sheet.querySelector(`[data-number="${fold[0]}"]`).focus();
  }

  function laidOut(buttons, home, rankdir) {
    const graph = new dagre.graphlib.Graph().setGraph({ rankdir, ranksep: 24, nodesep: 16, edgesep: 10, marginx: 8, marginy: 8 });
    for (const [number, button] of buttons) graph.setNode(number, { width: BOX_WIDTH, height: parseFloat(button.style.height) });
    boxes.forEach(([, , inputs], number) => {
      for (const source of inputs) if (home[source] !== home[number]) graph.setEdge(home[source], home[number], {});
    });
    dagre.layout(graph);
    return graph;
  }

  function arrow({ points }) {
    const [from, to] = points.slice(-2), angle = Math.atan2(to.y - from.y, to.x - from.x);
    const barb = turn => `M${to.x - 6 * Math.cos(angle + turn)},${to.y - 6 * Math.sin(angle + turn)}L${to.x},${to.y}`;
    return element("path", { d: `M${points.map(({ x, y }) => `${x},${y}`).join("L")}${barb(0.5)}${barb(-0.5)}` });
  }

  function draw() {
    const home = boxes.map((_, number) => number), foldAt = new Map([...closed].map(fold => [fold[0], fold]));
    for (const [start, length] of closed) home.fill(start, start, start + length);
    const buttons = new Map([...new Set(home)].map(n => [n, boxButton(foldAt.get(n)?.[2] ?? boxes[n], n, foldAt.get(n))]));
    sheet.replaceChildren(...buttons.values());
    sheet.firstChild.tabIndex = 0;
    refold.hidden = closed.size === folds.length;
    if (!isWired) return;
    const across = buttons.size < 30 && laidOut(buttons, home, "LR");
    const graph = across && across.graph().width <= view.clientWidth ? across : laidOut(buttons, home, "TB");
    const { width, height } = graph.graph();
    for (const [number, button] of buttons) {
      const place = graph.node(number);
      Object.assign(button.style, { left: `${place.x - place.width / 2}px`, top: `${place.y - place.height / 2}px` });
    }
    Object.assign(sheet.style, { width: `${width}px`, height: `${height}px` });
    sheet.append(element("svg", { width, height, "aria-hidden": true }, ...graph.edges().map(edge => arrow(graph.edge(edge)))));
  }

  function onKey(event) {
    const step = { ArrowDown: "next", ArrowRight: "next", ArrowUp: "previous", ArrowLeft: "previous" }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.target[`${step}ElementSibling`]?.focus();
    event.preventDefault();
  }

  const keys = legend.map(([tone, words]) => element("span", {}, element("i", { "data-tone": tone }), words));
  root.append(element("div", { class: "toolbar" }, element("p", { class: "legend" }, ...keys), refold), view, readout);
  drawToWidth(root, draw);
  const first = ["error", "warning", "changed"].map(tone => sheet.querySelector(`[data-tone=${tone}]`)).find(Boolean) ?? sheet.firstChild;
  view.scrollTo(first.offsetLeft + (first.offsetWidth - view.clientWidth) / 2, first.offsetTop - view.clientHeight / 2);
}
