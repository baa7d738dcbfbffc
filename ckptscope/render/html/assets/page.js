// Starts the page: the theme, the drawn blocks, the links and the copy buttons.

const THEME_KEY = "ckptscope-theme";
const themeButton = document.getElementById("theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function setDark(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  themeButton.setAttribute("aria-pressed", isDark);
}

// A sandboxed frame, such as a notebook's, refuses all storage.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function followTheme() {
  const chosen = withStorage(storage => storage.getItem(THEME_KEY));
  setDark(chosen ? chosen === "dark" : systemIsDark.matches);
}
followTheme();
systemIsDark.addEventListener("change", followTheme);
themeButton.addEventListener("click", () => {
  const isDark = document.documentElement.dataset.theme !== "dark";
  setDark(isDark);
  // Choosing the system's theme means following the system again.
  withStorage(storage => (isDark === systemIsDark.matches ? storage.removeItem(THEME_KEY) : storage.setItem(THEME_KEY, isDark ? "dark" : "light")));
});

for (const root of document.querySelectorAll("[data-draw]")) {
  const data = JSON.parse(root.firstElementChild.textContent);
  root.replaceChildren();
  ({ table: drawTable, treemap: drawTreemap, chart: drawChart, model: drawModel, errors: drawErrors })[root.dataset.draw](root, data);
}

// In a notebook's frame, following a link to a section would load the notebook's own address.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", event => {
    const section = document.getElementById(link.getAttribute("href").slice(1));
    section.tabIndex = -1;
    section.scrollIntoView();
    section.focus({ preventScroll: true });
    event.preventDefault();
  });
}

for (const button of document.querySelectorAll(".copyable button")) {
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    // The newer clipboard interface is refused in frames and on plain HTTP.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}
