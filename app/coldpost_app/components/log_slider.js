const shown = (value) => value >= 1e-3 ? String(value) : value.toExponential()

export function render({model, el}) {
  el.innerHTML = `<div class="slider"><div class="top"><label for="exact"></label><input id="exact" type="text"></div>
    <input type="range" step="0.05"><div class="scale"><span></span></div></div>`
  const [label, exact, range, mark] = ["label", "#exact", "[type=range]", ".scale span"].map((part) => el.querySelector(part))
  const slid = () => Number((10 ** range.value).toPrecision(2))

  function draw() {
    const [low, high] = [model.low, model.high].map(Math.log10)
    label.textContent = model.label
    label.title = range.title = model.help
    Object.assign(range, {min: low, max: high, value: Math.log10(model.value), ariaLabel: `${model.label} slider`})
    exact.value = range.ariaValueText = shown(model.value)
    const position = (Math.log10(model.mark) - low) / (high - low)
    mark.textContent = position >= 0 && position <= 1 ? model.mark_label : ""
    mark.style.left = `${100 * position}%`
  }
  range.oninput = () => { exact.value = shown(slid()) }
  range.onchange = () => { model.value = slid() }
  exact.onchange = () => { Number(exact.value) > 0 ? model.value = Number(exact.value) : draw() }
  for (const name of ["value", "mark", "mark_label"]) model.on(name, draw)
  draw()
}
