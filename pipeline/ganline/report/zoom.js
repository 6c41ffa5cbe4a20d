const dialog = document.getElementById("zoom");
const KEY_OFFSETS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
let selectedCell;

// Enlarges by the largest integer factor that fits the window. A larger image scrolls, at its native size.
function showCell(cell) {
  const source = cell?.querySelector("img");
  if (!source) return;
  selectedCell = cell;
  const { naturalWidth, naturalHeight } = source;
  const scale = Math.max(1, Math.floor(Math.min((innerWidth - 24) / naturalWidth, (innerHeight - 64) / naturalHeight)));
  const image = Object.assign(source.cloneNode(), { width: naturalWidth * scale, height: naturalHeight * scale });
  image.classList.add("enlarged");
  dialog.querySelector("p").textContent = `${source.alt} (${naturalWidth} × ${naturalHeight}, zoom ${scale}×)`;
  dialog.querySelector("div").replaceChildren(image);
  if (!dialog.open) dialog.showModal();
}

document.addEventListener("click", (event) => {
  if (dialog.open) dialog.close();
  else showCell(event.target.closest(".grid td"));
});

document.addEventListener("keydown", (event) => {
  if (!dialog.open || !(event.key in KEY_OFFSETS)) return;
  event.preventDefault();
  const [rowOffset, columnOffset] = KEY_OFFSETS[event.key];
  const row = selectedCell.closest("table").rows[selectedCell.parentElement.rowIndex + rowOffset];
  showCell(row?.cells[selectedCell.cellIndex + columnOffset]);
});
