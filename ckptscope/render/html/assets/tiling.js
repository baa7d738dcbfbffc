// The tree behind a treemap, and its rectangles.

const MOST_LEVELS = 12;
const REST_GROUPS = 12;

function branch(name) {
  return { name, children: [], byName: new Map(), bytes: 0, added: 0, leaves: 0, largest: 0, role: "" };
}

// A branch takes the role of its largest leaf.
function absorb(node, { bytes, added, leaves, largest, role }) {
  node.bytes += bytes;
  node.added += added;
  node.leaves += leaves;
  if (largest > node.largest) Object.assign(node, { largest, role });
}

function buildTree(leaves, roles, byRole) {
  const root = branch("All");
  for (const [path, role, bytes, added, detail] of leaves) {
    if (!bytes) continue;
    // A label in brackets is no path, and the graph's own are plain enough without their opening words.
    const label = /^\[(?:nodes in )?(.*?)\/?\]$/.exec(path);
    const parts = label ? [label[1]] : path.split("/");
    const name = parts.splice(Math.min(parts.length, MOST_LEVELS) - 1).join("/");
    const leaf = { name, path, role, bytes, added, detail, leaves: 1, largest: bytes };
    const scopes = parts.map(part => part + "/");
    if (byRole) scopes.unshift(roles.get(role) ?? role);
    let node = root;
    absorb(node, leaf);
    for (const scope of scopes) {
      if (!node.byName.has(scope)) {
        node.byName.set(scope, branch(scope));
        node.children.push(node.byName.get(scope));
      }
      node = node.byName.get(scope);
      absorb(node, leaf);
    }
    node.children.push(leaf);
  }
  return root;
}

// What to draw inside `node`. A branch opens where it has one child, or hides a leaf of at least `notable` bytes.
function entriesOf(node, notable, prefix = "") {
  return node.children.flatMap(child => {
    const label = prefix + child.name;
    const opens = child.children && child.name.endsWith("/") && (child.largest >= notable || child.children.length === 1);
    return opens ? entriesOf(child, notable, label) : [{ node: child, label }];
  });
}

function gathered(entries, name) {
  const group = branch(name);
  for (const { node, label } of entries) {
    group.children.push({ ...node, name: label });
    absorb(group, node);
  }
  return { node: group, label: name };
}

// The largest entries, and one branch for all that are under `smallest` bytes or past `most`. Where that branch
// would be nearly everything, there are several, so that a few zooms reach any leaf.
function withRest(entries, smallest, most) {
  entries.sort((a, b) => b.node.bytes - a.node.bytes);
  const large = entries.slice(0, most).filter(({ node }) => node.bytes >= smallest);
  const small = entries.slice(large.length);
  if (small.length < 2) return entries;
  const bytesOf = some => some.reduce((sum, { node }) => sum + node.bytes, 0);
  if (bytesOf(small) < 2 * bytesOf(large)) return [...large, gathered(small, `${numberText(small.length)} others`)];
  const size = Math.max(2, Math.ceil(small.length / REST_GROUPS));
  for (let start = 0; start < small.length; start += size) {
    const group = small.slice(start, start + size), rank = entries.length - small.length + start;
    large.push(gathered(group, `no. ${numberText(rank + 1)}–${numberText(rank + group.length)} by size`));
  }
  return large;
}

// The squarified layout of Bruls, Huizing and van Wijk, with tiles a little wide to suit their labels.
function squarify(entries, { x, y, width, height }) {
  const wide = 1.6, placed = [];
  let left = entries.reduce((sum, { node }) => sum + node.bytes, 0);
  for (let start = 0; start < entries.length; ) {
    const isColumn = width > height * wide, side = isColumn ? height : width, depth = isColumn ? width : height;
    let end = start, sum = 0, least = Infinity, most = 0, best = Infinity;
    for (; end < entries.length; end++) {
      const bytes = entries[end].node.bytes, total = sum + bytes, thickness = (depth * total) / left;
      const worst = largestOf([Math.min(least, bytes), Math.max(most, bytes)].map(one => {
        const length = (side * one) / total, ratio = (isColumn ? thickness / length : length / thickness) / wide;
        return Math.max(ratio, 1 / ratio);
      }));
      if (worst > best) break;
      [sum, least, most, best] = [total, Math.min(least, bytes), Math.max(most, bytes), worst];
    }
    const thickness = (depth * sum) / left;
    let along = 0;
    for (const entry of entries.slice(start, end)) {
      const length = (side * entry.node.bytes) / sum;
      placed.push(isColumn
        ? { ...entry, x, y: y + along, width: thickness, height: length }
        : { ...entry, x: x + along, y, width: length, height: thickness });
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    [left, start] = [left - sum, end];
  }
  return placed;
}
