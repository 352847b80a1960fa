export function render({model, el}) {
  el.innerHTML = `<div class="table"><table><thead></thead><tbody></tbody></table></div>`
  const table = el.querySelector("table")

  function addRow(section, cells, tag) {
    const row = section.insertRow()
    for (const text of model.pickable ? ["", ...cells] : cells) row.appendChild(document.createElement(tag)).textContent = text
    return row
  }

  // A row's key is its last cell.
  function addCheckbox(row, key) {
    const box = row.firstChild.appendChild(document.createElement("input"))
    Object.assign(box, {type: "checkbox", value: key, checked: model.picked.includes(key), ariaLabel: `Select ${key}`})
    box.onchange = () => { model.picked = [...table.querySelectorAll(":checked")].map((each) => each.value) }
    row.onclick = (event) => { if (event.target !== box) box.click() }
    row.classList.add("pickable")
  }

  function draw() {
    const {header, body} = model.rows
    table.tHead.replaceChildren()
    table.tBodies[0].replaceChildren()
    addRow(table.tHead, header, "th")
    for (const cells of body) {
      const row = addRow(table.tBodies[0], cells, "td")
      row.classList.toggle("marked", cells.at(-1) === "best")
      if (model.pickable) addCheckbox(row, cells.at(-1))
    }
  }
  model.on("rows", draw)
  draw()
}
