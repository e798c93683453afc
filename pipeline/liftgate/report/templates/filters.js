const form = document.querySelector(".filters");
const items = [...document.querySelectorAll("[data-facets]")].map((item) => [item, JSON.parse(item.dataset.facets)]);

function show() {
  const menus = [...form.querySelectorAll("select")].filter((menu) => menu.value);
  const words = form.querySelector("input").value.toLowerCase();
  for (const [item, facets] of items) {
    const hasWords = !words || item.textContent.toLowerCase().includes(words);
    item.hidden = !(hasWords && menus.every((menu) => facets.includes(menu.value)));
  }
  const count = `${items.filter(([item]) => !item.hidden).length} of ${items.length}`;
  const chosen = [...menus.map((menu) => menu.value.replace("=", " is ")), ...(words ? [`the text has "${words}"`] : [])];
  form.querySelector("output").value = count;
  document.body.classList.toggle("filtered", chosen.length > 0);
  document.querySelector(".filter-note").textContent = chosen.length ? `Filtered to ${count}: ${chosen.join(", and ")}.` : "";
}

let folded = [];
addEventListener("beforeprint", () => {
  folded = items.map(([item]) => item).filter((item) => !item.open);
  folded.forEach((item) => (item.open = true));
});
addEventListener("afterprint", () => folded.forEach((item) => (item.open = false)));
// After Back, a browser puts the menus' values back late, and fires no event for them.
addEventListener("pageshow", () => setTimeout(show));
form.addEventListener("input", show);
form.addEventListener("change", show);
form.hidden = false;
show();
