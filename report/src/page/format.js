"use strict";

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => document.getElementById(id);

/** The objects of `ompzc report --json`, and the spans of the timeline. */
const { report, timeline } = JSON.parse(byId("data").textContent);

/**
 * @param {number} amount @param {number} step @param {string[]} units
 * @returns {string} three significant digits, in the largest unit that leaves at least one
 */
function scaled(amount, step, units) {
  let unit = 0;
  for (; Math.round(amount) >= step && unit + 1 < units.length; unit++) amount /= step;
  const decimals = unit === 0 || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
  return `${amount.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} bytes @returns {string} */
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);

/** @param {number} nanoseconds @returns {string} */
const duration = (nanoseconds) => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);

/**
 * The only way in which the report's strings enter the document.
 * @param {Element} parent @param {string} tag @param {string} [text]
 * @returns {HTMLElement}
 */
function append(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}
