// A heading sorts its table, and a second click turns the order round. Empty cells stay last.
const alphabet = new Intl.Collator(undefined, { numeric: true });
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = heading.classList.contains("text")
      ? (a, b) => alphabet.compare(a.textContent, b.textContent)
      : (a, b) => a.dataset.value - b.dataset.value;
    const cells = Array.from(body.rows, (row) => row.cells[heading.cellIndex]);
    cells.sort((a, b) => !a.textContent - !b.textContent || sign * compare(a, b) || 0);
    body.append(...cells.map((cell) => cell.parentNode));
  });
}
