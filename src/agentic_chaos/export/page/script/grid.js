// The grid of call by fault, a page of rows at a time.

const ROWS_PER_PAGE = 50;
const NOT_TRIED = -1;
const UNTROUBLED = ["right", "stopped"];
/** Each outcome's sign and name, as the legend gives them. */
const MARKS = Object.fromEntries(
  all(".legend [data-mark]").map(({ dataset }) => [dataset.mark, dataset]),
);

const isTrial = (cell) => cell !== null && cell !== NOT_TRIED;
const isTroubled = (row) =>
  row.cells.some((cell) => isTrial(cell) && !UNTROUBLED.includes(markOf(cell)));

class Grid {
  table = byId("grid");
  page = 0;
  lastPage = 0;
  drawn = "";

  constructor() {
    this.table.addEventListener("keydown", (event) => this.move(event));
  }

  /** With no `page`, it turns to the one that holds the chosen trial. */
  show(chosen, onlyTroubled, page) {
    const rows = onlyTroubled ? data.rows.filter(isTroubled) : data.rows;
    const holding = chosen < 0 ? 0 : rows.findIndex((row) => row.cells.includes(chosen));
    this.lastPage = Math.max(0, Math.ceil(rows.length / ROWS_PER_PAGE) - 1);
    this.page = Math.max(0, Math.min(page ?? Math.floor(holding / ROWS_PER_PAGE), this.lastPage));
    if (this.drawn !== `${onlyTroubled} ${this.page}`) this.draw(rows);
    this.drawn = `${onlyTroubled} ${this.page}`;
    byId("troubled").checked = onlyTroubled;
    const cell = byId(`cell-${chosen}`);
    this.table.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    cell?.parentElement.setAttribute("aria-selected", true);
    this.makeTabStop(cell ?? this.table.querySelector("button"));
  }

  makeTabStop(cell) {
    this.table.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    cell?.setAttribute("tabindex", 0);
  }

  draw(everyRow) {
    const from = this.page * ROWS_PER_PAGE;
    const rows = everyRow.slice(from, from + ROWS_PER_PAGE);
    const across = (selector, attributes, text) =>
      make(
        "tr",
        {},
        make(selector, { ...attributes, colspan: data.columns.length + 1 }, make("span", {}, text)),
      );
    const heading = (text) => across("th.across", { scope: "rowgroup" }, text);
    const body = rows.map((row, at) => [
      row.test && row.test !== rows[at - 1]?.test && heading(row.test),
      row.after &&
        row.after !== rows[at - 1]?.after &&
        heading(`A second fault, after ${row.after}`),
      row.gap ? across("td.across.gap", {}, row.gap) : this.rowView(row),
    ]);
    const none = rows.length === 0 && across("td.across", {}, "No row has trouble.");
    this.table.replaceChildren(this.headView(), make("tbody", {}, body, none));
    this.table.parentElement.scrollTop = 0;
    byId("pager").hidden = this.lastPage === 0;
    byId("shown").textContent =
      `${from + 1}–${from + rows.length} of ${counted(everyRow.length, "row")}`;
    // A button that is really disabled would drop the keyboard's focus.
    byId("earlier").setAttribute("aria-disabled", this.page === 0);
    byId("later").setAttribute("aria-disabled", this.page === this.lastPage);
  }

  edge(place) {
    return data.columns[place].group === data.columns[place - 1]?.group ? "" : ".first";
  }

  headView() {
    const width = (group) => data.columns.filter((column) => column.group === group).length;
    const groups = data.columns.map(
      ({ group }, place) =>
        this.edge(place) && make("th.first", { scope: "colgroup", colspan: width(group) }, group),
    );
    const faults = data.columns.map(({ name, summary }, place) =>
      make(`th${this.edge(place)}`, { scope: "col", title: summary }, make("span", {}, name)),
    );
    const corner = make("th.corner", { rowspan: 2 }, make("span.unseen", {}, "Call"));
    return make("thead", {}, make("tr", {}, corner, groups), make("tr", {}, faults));
  }

  cellView(cell) {
    if (cell === null) return "";
    if (cell === NOT_TRIED)
      return make("span.mark.untried", { role: "img", "aria-label": "Not tried" }, "○");
    const mark = markOf(cell);
    const title = `${nameOf(cell)}: ${MARKS[mark].name}`;
    const attributes = {
      id: `cell-${cell}`,
      value: nameOf(cell),
      tabindex: -1,
      title,
      "aria-label": title,
    };
    return make(`button.mark.${mark}`, attributes, MARKS[mark].sign);
  }

  rowView(row) {
    const cells = row.cells.map((cell, place) =>
      make(`td${this.edge(place)}`, {}, this.cellView(cell)),
    );
    const heading = make(
      "th",
      { scope: "row", title: row.label },
      make(
        "div",
        {},
        make("span.index", {}, row.site),
        make("span.label", {}, row.label),
        tag(row.write && "write"),
      ),
    );
    return make("tr", {}, heading, cells);
  }

  // Up and down go to the nearest cell of the next row that has one, so every cell can be reached.
  move(event) {
    const here = event.target;
    if (!here.matches("button") || event.altKey || event.metaKey || event.ctrlKey) return;
    const buttons = (row) => (row ? all("button", row) : []);
    const rows = [...this.table.tBodies[0].rows].filter((row) => row.querySelector("button"));
    const row = here.closest("tr");
    const distance = (cell) =>
      Math.abs(cell.parentElement.cellIndex - here.parentElement.cellIndex);
    const across = (step) => buttons(row)[buttons(row).indexOf(here) + step];
    const down = (step) =>
      buttons(rows[rows.indexOf(row) + step]).sort((a, b) => distance(a) - distance(b))[0];
    const find = {
      ArrowLeft: () => across(-1),
      ArrowRight: () => across(1),
      ArrowUp: () => down(-1),
      ArrowDown: () => down(1),
      Home: () => buttons(row)[0],
      End: () => buttons(row).at(-1),
    }[event.key];
    if (!find) return;
    event.preventDefault();
    const next = find() ?? here;
    this.makeTabStop(next);
    next.focus();
  }
}
