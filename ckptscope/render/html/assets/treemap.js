// Two levels of a tree at a time. It is one tab stop: arrows move, Enter zooms in, Escape zooms out.

const HEAD_HEIGHT = 24;
const SMALLEST_TILE_AREA = 700;
const MOST_TILES = 60;
const NOTABLE_SHARE = 0.025;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// The nearest tile whose middle lies in that direction.
function neighbour(tiles, from, [dx, dy]) {
  const gap = (a, aSize, b, bSize) => Math.max(0, a - b - bSize + 2, b - a - aSize + 2);
  let best = from, bestCost = Infinity;
  for (const tile of tiles) {
    const right = tile.x + tile.width / 2 - from.x - from.width / 2, down = tile.y + tile.height / 2 - from.y - from.height / 2;
    const gapX = gap(tile.x, tile.width, from.x, from.width), gapY = gap(tile.y, tile.height, from.y, from.height);
    const [ahead, aside] = dx ? [gapX, gapY] : [gapY, gapX];
    const cost = ahead + 50 * aside + Math.abs(dx ? down : right) / 100;
    if (ahead > 0 && right * dx + down * dy > 0 && cost < bestCost) [best, bestCost] = [tile, cost];
  }
  return best;
}

function drawTreemap(root, { leaves, roles: labels, groupings }) {
  const roles = new Map(Object.entries(labels)), hasGrowth = leaves.some(([, , , added]) => added > 0);
  const trail = element("nav", { class: "trail", "aria-label": "Zoom" });
  const map = element("div", { class: "map", role: "group", "aria-label": "Treemap of the bytes", keydown: onKey });
  const readout = element("p", { class: "readout" });
  const options = groupings.map(([value, label]) => element("option", { value }, label));
  const grouping = element("select", { "aria-label": "Group", change: () => regroup() }, ...options);
  const present = new Set(leaves.map(([, role, bytes]) => bytes && role));
  const legend = element("p", { class: "legend" }, ...[...roles].filter(([role]) => present.has(role))
    .map(([role, label]) => element("span", {}, element("i", { "data-role": role }), label)));
  let tree, views, tiles = [];

  function plant() {
    tree = buildTree(leaves, roles, grouping.value === "role");
    views = [{ node: tree, label: tree.name }];
    legend.hidden = grouping.value === "role";
  }

  function regroup() {
    const levels = views.length - 1;
    plant();
    zoomedOut(show, views, levels);
  }

  function hint() {
    return [
      hasGrowth && "Hatched: added since the baseline.",
      "Choose a tile for its whole name and size.",
      tiles.some(tile => tile.node.children) && "One marked › opens.",
      views.length > 1 && "The line above leads back.",
    ].filter(Boolean).join(" ");
  }

  function describe({ node, label }) {
    const facts = [sizeText(node.bytes), `${percentText(node.bytes, tree.bytes)} of all`];
    facts.push(...(node.children ? [`${numberText(node.leaves)} inside`] : [roles.get(node.role) ?? node.role, node.detail]));
    if (node.added) facts.push(`${addedText(node.added)} since the baseline`);
    return `${node.path ?? label}: ${facts.filter(Boolean).join(" · ")}`;
  }

  function addTile(tile, isHead) {
    const { node, label, x, y, width, height } = tile, tell = () => (readout.textContent = describe(tile));
    const amount = isHead ? `${sizeText(node.bytes)} · ${percentText(node.bytes, tree.bytes)}` : sizeText(node.bytes);
    const lines = isHead
      ? [label, ruler.measureText(label + amount).width < width - 26 && amount]
      : [tail(label, node.children ? width - 10 : width), amount, node.detail];
    const showsChange = !isHead && node.added && height > 60 && width > 76;
    const fitting = isHead ? 2 : width < 44 ? 0 : Math.floor((height - (showsChange ? 27 : 5)) / 16);
    tile.button = element("button", {
      type: "button", tabindex: tiles.length ? -1 : 0, "data-role": node.role, "aria-label": describe(tile), title: describe(tile),
      class: `tile ${isHead ? "head" : node.children ? "branch" : "leaf"}`,
      style: `left:${x}px;top:${y}px;width:${width}px;height:${height}px`,
      click: () => (node.children ? zoom([...views, tile]) : tell()),
      mouseenter: tell,
      focus: () => (tell(), tiles.forEach(other => (other.button.tabIndex = other === tile ? 0 : -1))),
    },
    !isHead && node.added > 0 && element("i", { class: "grown", style: `height:${Math.min(100, (100 * node.added) / node.bytes)}%` }),
    ...lines.slice(0, fitting).map(line => line && element("span", {}, line)),
    showsChange && element("span", { class: "change" }, addedText(node.added)));
    tiles.push(tile);
  }

  function draw() {
    const view = views.at(-1).node, whole = { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight };
    const smallest = (view.bytes * SMALLEST_TILE_AREA) / (whole.width * whole.height);
    let outer = entriesOf(view, Infinity);
    while (outer.length === 1 && outer[0].node.children && outer[0].label.endsWith("/")) {
      outer = entriesOf(outer[0].node, Infinity, outer[0].label);
    }
    tiles = [];
    for (const box of squarify(withRest(outer, smallest / 4, MOST_TILES), whole)) {
      const isOpen = box.node.children && box.width > 70 && box.height > 2.2 * HEAD_HEIGHT;
      if (!isOpen) {
        addTile(box, false);
        continue;
      }
      const inner = { x: box.x + 1, y: box.y + HEAD_HEIGHT + 1, width: box.width - 2, height: box.height - HEAD_HEIGHT - 2 };
      addTile({ ...box, x: inner.x, y: box.y + 1, width: inner.width, height: HEAD_HEIGHT }, true);
      const entries = withRest(entriesOf(box.node, view.bytes * NOTABLE_SHARE), smallest, MOST_TILES);
      for (const tile of squarify(entries, inner)) addTile({ ...tile, within: box.label }, false);
    }
    map.replaceChildren(...tiles.map(tile => tile.button));
    readout.textContent = hint();
    trail.replaceChildren(...views.flatMap(({ node, label, within }, depth) => [
      ...(depth ? [element("span", { "aria-hidden": true }, "›")] : []),
      element("button", { type: "button", click: () => zoom(views.slice(0, depth + 1)) },
        `${within ? within + " " : ""}${label} (${sizeText(node.bytes)})`),
    ]));
  }

  function zoom(to) {
    if (to.length > views.length) zoomedIn(show, views, to);
    else zoomedOut(show, to, views.length - to.length);
  }

  function show(to) {
    if (to[0].node !== tree) return; // from the history, under another grouping
    const left = views[to.length]?.node;
    views = to;
    draw();
    (tiles.find(tile => tile.node === left) ?? tiles[0])?.button.focus({ preventScroll: true });
  }

  function onKey(event) {
    const from = tiles.find(tile => tile.button === event.target);
    if (event.altKey || event.metaKey) return;
    if (event.key in ARROWS) neighbour(tiles, from, ARROWS[event.key]).button.focus();
    else if (event.key === "Escape" || event.key === "Backspace") views.length > 1 && zoom(views.slice(0, -1));
    else return;
    event.preventDefault();
  }

  map.addEventListener("mouseleave", () => (readout.textContent = hint()));
  root.append(element("div", { class: "toolbar" }, trail, legend, grouping), map, readout);
  plant();
  drawToWidth(map, draw);
}
