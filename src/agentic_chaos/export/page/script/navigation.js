// The address says what the page shows, as in #trial=2:stall&rows=trouble&page=2. So links, Back and
// a reload all work. History's state has the rest: `open` findings, and the ids of the element that
// led here (`opener`) and of the one that led on (`left`).

const TRIAL_LINKS = 'a[href^="#trial="]';

const addressOf = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

function hashOf(address) {
  const spelled = (value) =>
    encodeURIComponent(value).replace(/%(3A|2C|2F|40)/g, decodeURIComponent);
  const given = Object.entries(address).filter(([, value]) => value);
  return `#${given.map(([name, value]) => `${name}=${spelled(value)}`).join("&")}`;
}

const remember = (state) => history.replaceState({ ...history.state, ...state }, "");

function keepFindingsOpen() {
  const findings = all(".finding");
  const open = history.state?.open;
  for (const finding of findings) {
    if (open) finding.open = open.includes(finding.id);
    finding.addEventListener("toggle", () =>
      remember({ open: findings.filter((each) => each.open).map((each) => each.id) }),
    );
  }
}

class TrialNavigation {
  panel = byId("trial");
  grid = byId("grid") && new Grid();
  links = all(TRIAL_LINKS);
  /** The worst trial, which is shown until another is chosen. */
  fallback = this.links
    .map(({ hash }) => addressOf(hash).trial)
    .find((name) => numberOf(name) >= 0);
  shown = null;

  /** `isNew` is false after a reload or a return, when the browser scrolls by itself. */
  start(isNew) {
    for (const [number, link] of this.links.entries()) link.id = `link-${number}`;
    addEventListener("click", (event) => this.follow(event));
    addEventListener("popstate", () => this.arrive(history.state === null));
    this.panel.addEventListener("keydown", ({ key }) => {
      if (key === "Escape") this.leave();
    });
    byId("leave").addEventListener("click", () => this.leave());
    if (this.grid) {
      const turn = (step) =>
        this.change({ page: Math.max(1, Math.min(this.grid.page + step, this.grid.lastPage) + 1) });
      byId("earlier").addEventListener("click", () => turn(-1));
      byId("later").addEventListener("click", () => turn(1));
      byId("troubled").addEventListener("change", ({ target }) =>
        this.change({ rows: target.checked && "trouble", page: null }),
      );
    }
    this.arrive(isNew);
  }

  arrive(isNew) {
    this.show();
    if (isNew && addressOf(location.hash).trial) this.reveal();
    else byId(history.state?.left)?.focus({ preventScroll: true });
    remember({});
  }

  follow(event) {
    const opener = event.target.closest(`${TRIAL_LINKS}, #grid button`);
    if (!opener || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const trial = opener.value ?? addressOf(opener.hash).trial;
    remember({ left: opener.id });
    const hash = hashOf({ ...addressOf(location.hash), trial, page: null });
    history.pushState({ open: history.state.open, opener: opener.id }, "", hash);
    this.show();
    this.reveal();
  }

  change(changes) {
    history.replaceState(history.state, "", hashOf({ ...addressOf(location.hash), ...changes }));
    this.show();
  }

  show() {
    const { trial, rows, page } = addressOf(location.hash);
    const name = trial || this.fallback || nameOf(0);
    const number = numberOf(name);
    this.grid?.show(number, rows === "trouble", page >= 1 ? Math.floor(page) - 1 : undefined);
    if (name !== this.shown) {
      byId("chosen").replaceChildren(
        make("div", {}, number < 0 ? unknownTrialView(name) : trialView(number)),
      );
    }
    this.shown = name;
    this.panel.hidden = false;
  }

  reveal() {
    this.panel.focus({ preventScroll: true });
    this.panel.scrollIntoView();
  }

  /** Back to what opened the trial, or else to the list that holds it. */
  leave() {
    const inList = this.grid?.table.querySelector('[tabindex="0"]');
    const opener = byId(history.state?.opener) ?? inList ?? this.links[0];
    opener?.closest("details")?.setAttribute("open", "");
    opener?.focus({ preventScroll: true });
    opener?.scrollIntoView({ block: "center", inline: "nearest" });
  }
}
