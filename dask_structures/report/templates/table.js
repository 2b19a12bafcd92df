const table = document.getElementById("table");
if (table) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const headings = [...table.tHead.rows[0].cells];
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;

  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      // Names start from A, and numbers from the largest. A missing number always comes last.
      const rising = heading.ariaSort ? heading.ariaSort === "descending" : column === 0;
      const sign = rising ? 1 : -1;
      const text = (row) => row.cells[column].textContent;
      const keyed = rows.map((row) => [column ? parseFloat(text(row)) : text(row), row]);
      keyed.sort(([a], [b]) =>
        column ? isNaN(a) - isNaN(b) || sign * (a - b) || 0 : sign * byName(a, b),
      );
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = rising ? "ascending" : "descending";
      body.replaceChildren();
      body.append(...keyed.map(([, row]) => row));
    });
  });

  document.getElementById("filter").addEventListener("input", (event) => {
    const wanted = event.target.value.toLowerCase();
    for (const row of rows) row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  });
}
