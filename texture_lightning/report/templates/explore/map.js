"use strict";
const byId = (id) => document.getElementById(id);
const cells = [...byId("map").children];
// For each cell, the images that it stands for, its own first.
const members = JSON.parse(byId("members").textContent).map((rows) =>
  rows.map(([path, group, specimen, label]) => ({ path, group: `Group ${group}`, specimen, label })));
const PALETTE = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9",
  "#f0e442", "#332288", "#882255", "#999933", "#000000", "#44dd88"];
const OTHERS = "#bbbbbb";

function element(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

function colour(by) {
  const counts = new Map();
  for (const [own] of members) if (own[by]) counts.set(own[by], (counts.get(own[by]) ?? 0) + 1);
  const names = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, PALETTE.length)
    .sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
  const tone = (name) => PALETTE[names.indexOf(name)] ?? OTHERS;
  cells.forEach((cell, n) => cell.style.setProperty("--tone", tone(members[n][0][by])));
  const rest = members.some(([own]) => !names.includes(own[by])) ? [null] : [];
  byId("legend").replaceChildren(...[...names, ...rest].map((name) => {
    const key = element("span", name ?? "other or unknown");
    key.style.setProperty("--tone", tone(name));
    return key;
  }));
}

function find(text) {
  const wanted = text.trim().toLowerCase();
  const fits = (image) => Object.values(image).some((value) => value.toLowerCase().includes(wanted));
  const counts = members.map((images) => images.filter(fits).length);
  cells.forEach((cell, n) => cell.classList.toggle("dimmed", !counts[n]));
  byId("found").textContent = wanted && `${counts.reduce((a, b) => a + b)} found`;
}

function choose(n) {
  cells.forEach((cell, other) => cell.classList.toggle("chosen", other === n));
  const [own, ...alike] = members[n];
  const about = [own.group, cells[n].dataset.facts].filter(Boolean).join(", ");
  byId("chosen").replaceChildren(cells[n].firstChild.cloneNode(), element("h3", own.path), element("p", about));
  if (alike.length) {
    const list = element("ul", "");
    list.append(...alike.map((image) => element("li", image.path)));
    byId("chosen").append(element("p", `It stands for ${alike.length} more:`), list);
  }
}

cells.forEach((cell, n) => cell.addEventListener("click", () => choose(n)));
byId("find").addEventListener("input", (event) => find(event.target.value));
if (byId("colouring")) {
  byId("colouring").addEventListener("change", (event) => colour(event.target.value));
  colour(byId("colouring").value);
}
