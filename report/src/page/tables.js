
/**
 * A column with `show` holds numbers, and the others text.
 * @typedef {{title: string, value: (row: any) => string | number, show?: (amount: number) => string, source?: boolean}} Column
 */

/** @param {string} title @param {string} field @returns {Column} */
const source = (title, field) => ({ title, value: (row) => row[field] ?? "?", source: true });

/** @param {string} title @param {string} field @param {(amount: number) => string} [show] @returns {Column} */
const amount = (title, field, show = (count) => count.toLocaleString("en")) => ({ title, value: (row) => row[field], show });

/** So that line 9 comes before line 10. */
const TEXT_ORDER = new Intl.Collator("en", { numeric: true });

class SortableTable {
  /** @param {string} id @param {object[]} rows @param {string} whenEmpty @param {Column[]} columns */
  constructor(id, rows, whenEmpty, columns) {
    Object.assign(this, { rows: [...rows], whenEmpty, columns, wanted: "" });
    this.head = append(append(byId(id), "thead"), "tr");
    this.body = append(byId(id), "tbody");
    this.head.hidden = rows.length === 0;
    for (const column of columns) {
      const cell = append(this.head, "th");
      cell.className = column.show ? "number" : "";
      append(cell, "button", column.title).addEventListener("click", () => this.sort(column, cell));
    }
    this.draw();
  }

  /** @param {Column} column @param {HTMLElement} heading */
  sort(column, heading) {
    const before = heading.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : Boolean(column.show);
    for (const other of this.head.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const compare = column.show ? (a, b) => a - b : TEXT_ORDER.compare;
    this.rows.sort((a, b) => (descending ? -1 : 1) * compare(column.value(a), column.value(b)));
    this.draw();
  }

  /** @param {string} wanted */
  filter(wanted) {
    this.wanted = wanted.trim().toLowerCase();
    this.draw();
  }

  draw() {
    const texts = this.columns.filter((column) => !column.show);
    const rows = this.rows.filter((row) => texts.some((it) => it.value(row).toLowerCase().includes(this.wanted)));
    this.body.replaceChildren();
    for (const row of rows) {
      const line = append(this.body, "tr");
      for (const { value, show, source } of this.columns) {
        const cell = append(line, "td", !show ? value(row) : value(row) ? show(value(row)) : "–");
        cell.className = show ? "number" : source ? "source" : "";
      }
    }
    if (rows.length > 0) return;
    const note = this.rows.length > 0 ? "Nothing matches the filter." : this.whenEmpty;
    append(append(this.body, "tr"), "td", note).colSpan = this.columns.length;
  }
}

function showOverview() {
  const { totals } = report;
  const cards = [
    ["Copied to the device", size(totals.h2d_bytes), "--to-device"],
    ["Copied to the host", size(totals.d2h_bytes), "--to-host"],
    ...(totals.d2d_bytes > 0 ? [["Copied within the device", size(totals.d2d_bytes), "--faint"]] : []),
    ["Elided", size(totals.elided_bytes), "--elided"],
    ["Time in copies", duration(totals.copy_ns), "--faint"],
    ["Time in kernels", duration(totals.kernel_ns), "--kernels"],
    ...(totals.builds > 0 ? [["Time compiling", duration(totals.build_ns), "--faint"]] : []),
  ];
  for (const [title, value, colour] of cards) {
    const card = append(byId("totals"), "div");
    card.style.borderColor = `var(${colour})`;
    append(card, "dt", title);
    append(card, "dd", value);
  }
  for (const warning of report.warnings) append(byId("warnings"), "li", warning);
  if (report.processes > 1) append(byId("devices"), "li", `The figures add up ${report.processes} processes.`);
  for (const { device, name, zero_copy, reason } of report.devices) {
    append(byId("devices"), "li", `Device ${device}, ${name}. Zero-copy is ${zero_copy ? "on" : "off"}: ${reason}.`);
  }
}

showOverview();
new SortableTable("waste", report.waste, "No waste was found.", [
  source("Variable", "name"),
  source("Line", "location"),
  amount("Wasted", "bytes", size),
  amount("Copies", "copies"),
  amount("Time", "copy_ns", duration),
  { title: "Problem and remedy", value: (row) => `It ${row.problem}.\nFix: ${row.remedy}.` },
]);
const variables = new SortableTable("variables", report.variables, "No data was mapped.", [
  source("Variable", "name"),
  source("Line", "location"),
  amount("To device", "h2d_bytes", size),
  amount("To host", "d2h_bytes", size),
  amount("Elided", "elided_bytes", size),
  amount("Copies", "copies"),
  amount("Time", "copy_ns", duration),
  { title: "Why copied", value: (row) => row.reasons.map((it) => it.reason).join("\n") },
]);
byId("filter").addEventListener("input", (event) => variables.filter(event.target.value));
new SortableTable("kernels", report.kernels, "No kernel ran.", [
  source("Kernel in", "function"),
  source("Line", "location"),
  { title: "Shape", value: (row) => row.shapes.join(", ") || "–" },
  { title: "Most teams", value: (row) => row.teams?.most ?? 0, show: String },
  { title: "Most threads", value: (row) => row.threads?.most ?? 0, show: String },
  amount("Launches", "launches"),
  amount("Time", "kernel_ns", duration),
  { title: "Each", value: (row) => row.kernel_ns / Math.max(row.launches, 1), show: duration },
  amount("Share", "share", (share) => `${(100 * share).toFixed(1)}%`),
  amount("Compiling", "build_ns", duration),
]);
new SortableTable("pools", report.pools, "No device memory was allocated.", [
  { title: "Device", value: (row) => String(row.device) },
  amount("Allocations", "allocations"),
  amount("From the driver", "driver_allocations"),
  amount("Evicted", "evictions"),
  amount("Most in use", "peak_live_bytes", size),
  amount("Most held", "peak_held_bytes", size),
]);
