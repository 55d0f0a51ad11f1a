// What every page has, and then whichever views this one has room for.

const THEME = "agentic-chaos-theme";

async function copy(pressed) {
  const code = pressed.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    pressed.textContent = "Copied";
  } catch {
    // Pages served over plain HTTP have no clipboard.
    getSelection().selectAllChildren(code);
    pressed.textContent = "Selected";
  }
  byId("announcer").textContent = pressed.textContent;
  setTimeout(() => pressed.replaceChildren("Copy"), 1500);
}

/** A sandboxed frame, as CI systems use for artifacts, throws at any use of storage. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function offerThemes() {
  const root = document.documentElement.dataset;
  root.theme = stored((storage) => storage.getItem(THEME)) ?? "";
  byId("theme").addEventListener("click", () => {
    const dark = root.theme
      ? root.theme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    root.theme = dark ? "light" : "dark";
    stored((storage) => storage.setItem(THEME, root.theme));
  });
}

/** One that is folded away is drawn when it is first opened. */
function offerTimeline(holder) {
  const draw = () => holder.replaceChildren(timelineView(unpackCalls(data.calls)));
  const fold = holder.closest("details");
  if (fold) fold.addEventListener("toggle", draw, { once: true });
  else draw();
}

const isNewVisit = history.state === null;
for (const each of all("button[hidden]")) each.hidden = false;
addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
offerThemes();
keepFindingsOpen();
if (byId("timeline")) offerTimeline(byId("timeline"));
if (byId("trial")) new TrialNavigation().start(isNewVisit);
