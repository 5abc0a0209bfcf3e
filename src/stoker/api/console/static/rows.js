// A list that has elements only for the rows in sight, so that 100,000 rows cost no more than 50. The arrow keys move in it.
import { fill, h } from "./dom.js";

const SPARE_ROWS = 8;

export class Rows {
  items = [];
  cursor = 0;

  // `draw` gives an item's element. `onKey` returns whether it has dealt with a key.
  constructor({ role, label, height, draw, onPick, onKey = () => false }) {
    Object.assign(this, { height, draw, onPick, onKey });
    this.canvas = h("div.canvas", { role: "presentation" });
    this.element = h("div.rows", { role, "aria-label": label, tabindex: 0, onscroll: () => this.#paint() }, this.canvas);
    this.element.addEventListener("keydown", (event) => this.#press(event) && event.preventDefault());
    // By position, since a live row may be drawn again between the press and the release.
    this.canvas.addEventListener("click", (event) => {
      const index = Math.floor((event.clientY - this.canvas.getBoundingClientRect().top) / height);
      this.moveTo(index);
      if (this.items[index]) onPick(this.items[index], event);
    });
    new ResizeObserver(() => this.#paint()).observe(this.element);
  }

  show(items, cursor = this.cursor) {
    this.items = items;
    this.cursor = Math.max(0, Math.min(cursor, items.length - 1));
    this.canvas.style.height = `${items.length * this.height}px`;
    this.#paint();
  }

  moveTo(index, { centred = false } = {}) {
    this.cursor = Math.max(0, Math.min(index, this.items.length - 1));
    const { element, height } = this;
    const [top, room] = [this.cursor * height, element.clientHeight - height];
    if (top < element.scrollTop || top > element.scrollTop + room) {
      element.scrollTop = centred ? top - room / 2 : top < element.scrollTop ? top : top - room;
    }
    this.#paint();
  }

  #press(event) {
    const item = this.items[this.cursor];
    if (!item || event.altKey || event.ctrlKey || event.metaKey) return false;
    const page = Math.floor(this.element.clientHeight / this.height);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
    if (step) this.moveTo(this.cursor + step);
    else if (event.key === "Enter" || event.key === " ") this.onPick(item, event);
    else return this.onKey(item, event.key);
    return true;
  }

  #paint() {
    const { element, height } = this;
    const first = Math.max(0, Math.floor(element.scrollTop / height) - SPARE_ROWS);
    const inSight = this.items.slice(first, first + Math.ceil(element.clientHeight / height) + 2 * SPARE_ROWS);
    const rows = inSight.map((item, offset) => {
      const row = this.draw(item);
      Object.assign(row.style, { top: `${(first + offset) * height}px`, height: `${height}px` });
      if (first + offset === this.cursor) row.id = "cursor";
      return row;
    });
    fill(this.canvas, rows);
    element.setAttribute("aria-activedescendant", "cursor");
  }
}
