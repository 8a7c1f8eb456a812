// The light or dark theme. It follows the system setting unless the user has chosen the opposite.

const STORAGE_KEY = "antler.theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORAGE_KEY) ?? "";
}

export function switchTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(STORAGE_KEY) === opposite) localStorage.removeItem(STORAGE_KEY);
  else localStorage.setItem(STORAGE_KEY, opposite);
  applyTheme();
}
