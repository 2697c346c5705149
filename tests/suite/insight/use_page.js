// Uses the report's page as a reader would, and leaves what it saw in an <output> element.
{
  /** @param {string} table @param {number} index @returns {string[]} */
  const column = (table, index) =>
    [...document.querySelectorAll(`#${table} tbody tr`)].map((row) => row.cells[index].textContent);
  const canvas = document.querySelector("canvas");
  /** @param {string} type @param {number} x @param {number} y */
  const pointer = (type, x, y) => {
    const { left, top } = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new PointerEvent(type, { clientX: left + x, clientY: top + y }));
  };
  const seen = { title: document.title, foreignElements: document.querySelectorAll("img, b, [src], [href]").length };
  seen.wasted = column("waste", 0);

  const toDevice = [...document.querySelectorAll("#variables th button")].find((it) => it.textContent === "To device");
  toDevice.click();
  seen.mostSent = column("variables", 2)[0];
  toDevice.click();
  seen.leastSent = [...new Set(column("variables", 2))];

  const filter = document.querySelector("#filter");
  filter.value = " DÉJÀ ";
  filter.dispatchEvent(new Event("input"));
  seen.filtered = column("variables", 0).map((name, row) => [name, column("variables", 1)[row]]);

  const pixels = new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  const isVivid = (/** @type {number} */ pixel) => Math.abs((pixel & 255) - ((pixel >> 8) & 255)) > 40;
  seen.colours = new Set(pixels.filter(isVivid)).size;
  for (let x = 0; x < canvas.clientWidth && !seen.pointed; x++) {
    pointer("pointermove", x, 36);
    seen.pointed = document.querySelector("#pointed").textContent;
  }

  const whole = canvas.toDataURL();
  pointer("pointerdown", 300, 10);
  pointer("pointerup", 500, 10);
  const changes = canvas.toDataURL() !== whole;
  document.querySelector("#whole").click();
  seen.zoom = { changes, resets: canvas.toDataURL() === whole };

  const escape = (/** @type {string} */ it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`;
  document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(seen).replace(/[<>&]/g, escape);
}
