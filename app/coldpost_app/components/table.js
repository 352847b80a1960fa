export function render({model, el}) {
  el.innerHTML = `<div class="table" tabindex="0"><table><thead></thead><tbody></tbody></table></div>`
  const table = el.querySelector("table")
  const boxes = () => [...table.querySelectorAll("input")]

  function addRow(section, cells, tag) {
    const row = section.insertRow()
    for (const text of model.pickable ? ["", ...cells] : cells) {
      Object.assign(row.appendChild(document.createElement(tag)), {textContent: text, title: text.length > 12 ? text : ""})
    }
    return row
  }

  // A row's key is its last cell.
  function addCheckbox(row, key, checked) {
    const box = row.firstChild.appendChild(document.createElement("input"))
    Object.assign(box, {type: "checkbox", value: key, checked, ariaLabel: `Select ${key}`})
    box.onchange = () => model.send_msg(boxes().filter((each) => each.checked).map((each) => each.value))
    row.onclick = (event) => { if (event.target !== box) box.click() }
  }

  // Only when another row becomes the best, or the table changes its size, so that the user can scroll away.
  let revealed
  function revealBest() {
    const row = table.querySelector(".marked"), frame = table.parentNode, now = `${row?.rowIndex} ${frame.clientHeight}`
    if (row && now !== revealed) frame.scrollTop = row.offsetTop - frame.clientHeight / 2
    revealed = now
  }
  new ResizeObserver(revealBest).observe(table.parentNode)

  function draw() {
    const {header, body} = model.rows, focused = table.getRootNode().activeElement?.value
    const ticked = new Set(boxes().filter((each) => each.checked).map((each) => each.value))
    table.className = model.pickable ? "pickable" : ""
    table.tHead.replaceChildren()
    table.tBodies[0].replaceChildren()
    addRow(table.tHead, header, "th")
    for (const cells of body) {
      const row = addRow(table.tBodies[0], cells, "td")
      row.classList.toggle("marked", /^best\b/.test(cells.at(-1)))
      if (model.pickable) addCheckbox(row, cells.at(-1), ticked.has(cells.at(-1)))
    }
    revealBest()
    boxes().find((each) => each.value === focused)?.focus({preventScroll: true})
  }
  model.on("rows", draw)
  draw()
}
