// Each zoom is an entry of the browser's history, so that Back zooms out. A notebook's history is left alone.

const zooms = [];
let zoomsDone = 0;

// `apply(state)` shows a state of the picture that it belongs to.
function zoomedIn(apply, before, after) {
  apply(after);
  if (window.top !== window) return;
  zooms.splice(zoomsDone, Infinity, { apply, before, after });
  history.pushState({ zoomsDone: ++zoomsDone }, "");
}

// Takes back as many of the picture's own entries, so that Back has nothing left to undo there.
function zoomedOut(apply, state, levels) {
  apply(state);
  const was = zoomsDone;
  while (was - zoomsDone < levels && zooms[zoomsDone - 1]?.apply === apply) zoomsDone--;
  if (zoomsDone < was) history.go(zoomsDone - was);
}

addEventListener("popstate", ({ state }) => {
  const wanted = Math.min(state?.zoomsDone ?? 0, zooms.length);
  for (; zoomsDone > wanted; zoomsDone--) zooms[zoomsDone - 1].apply(zooms[zoomsDone - 1].before);
  for (; zoomsDone < wanted; zoomsDone++) zooms[zoomsDone].apply(zooms[zoomsDone].after);
});
