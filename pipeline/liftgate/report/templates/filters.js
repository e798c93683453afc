const form = document.querySelector(".filters");
const items = [...document.querySelectorAll("[data-facets]")].map((item) => [item, JSON.parse(item.dataset.facets)]);

function show() {
  const wanted = [...form.querySelectorAll("select")].map((menu) => menu.value).filter(Boolean);
  const words = form.querySelector("input").value.toLowerCase();
  for (const [item, facets] of items) {
    const hasWords = !words || item.textContent.toLowerCase().includes(words);
    item.hidden = !(hasWords && wanted.every((facet) => facets.includes(facet)));
  }
  form.querySelector("output").value = `${items.filter(([item]) => !item.hidden).length} of ${items.length}`;
}

form.addEventListener("input", show);
form.addEventListener("change", show);
form.hidden = false;
show();
