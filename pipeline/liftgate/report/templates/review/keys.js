const items = [...document.querySelectorAll(".item")];
const isBlind = Boolean(document.querySelector("#sample"));
const SCORES = { 0: 0, 1: 1, 5: 0.5 };
let current = items[0];
let isSaving = false;

function moveTo(item) {
  if (!item) return;
  current = item;
  // Only one item of the blind sample shows, so that none is passed over.
  if (isBlind) for (const other of items) other.hidden = other !== item;
  item.focus();
}

async function save(item, url, body) {
  const output = item.querySelector("output");
  output.textContent = "Saving...";
  try {
    const response = await fetch(url, { method: "POST", body: JSON.stringify(body) });
    output.textContent = await response.text();
    return response.ok;
  } catch {
    output.textContent = "Not saved. Is liftgate review still running?";
    return false;
  }
}

async function label(item, score) {
  // A second key before the next item shows would label this one again, unseen.
  if (isSaving || !item?.dataset.item) return;
  isSaving = true;
  const isSaved = await save(item, item.dataset.url, { item: item.dataset.item, score });
  const next = items[items.indexOf(item) + 1];
  if (isSaved && isBlind && !next) return location.reload();
  isSaving = false;
  if (isSaved) moveTo(next);
}

document.addEventListener("keydown", (event) => {
  if (event.target.closest("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key === "k") moveTo(items[items.indexOf(current) - 1]);
  else if (key === "j" && !isBlind) moveTo(items[items.indexOf(current) + 1]);
  else if (key in SCORES && !event.repeat) label(current, SCORES[key]);
});

document.addEventListener("click", ({ target }) => {
  const item = target.closest(".item");
  if (!item) return;
  current = item;
  const { score, goldenSet, url } = target.dataset;
  if (score) label(item, Number(score));
  else if (goldenSet) save(item, url, { item: target.dataset.item, golden_set: goldenSet });
});

current?.focus({ preventScroll: true });
