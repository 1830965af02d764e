// A classic script that blocks rendering, so that the wrong theme never flashes.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = null;

  const apply = () => {
    root.dataset.theme = chosen ?? (system.matches ? "dark" : "light");
    const button = document.getElementById("theme");
    if (button) button.textContent = root.dataset.theme === "dark" ? "Light theme" : "Dark theme";
  };

  const withStorage = (use) => {
    try {
      use(localStorage);
    } catch {
      // Where storage is forbidden, the choice lasts as long as the page.
    }
  };

  const toggle = () => {
    chosen = root.dataset.theme === "dark" ? "light" : "dark";
    withStorage((storage) => storage.setItem("moorage.theme", chosen));
    apply();
  };

  withStorage((storage) => (chosen = storage.getItem("moorage.theme")));
  apply();
  system.addEventListener("change", apply);
  addEventListener("DOMContentLoaded", () => {
    document.getElementById("theme").addEventListener("click", toggle);
    apply();
  });
}
