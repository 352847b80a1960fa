// By key: how far to move a picture across and down, in widths of the view, and the factor on that width.
const MOVES = {
  ArrowLeft: [-0.1, 0, 1], ArrowRight: [0.1, 0, 1], ArrowUp: [0, -0.1, 1], ArrowDown: [0, 0.1, 1],
  "+": [0, 0, 0.8], "=": [0, 0, 0.8], "-": [0, 0, 1.25],
}

export function render({model, view}) {
  const listening = new AbortController()
  const listen = (type, act) => window.addEventListener(type, act, {signal: listening.signal})

  let timer
  const ask = () => {
    clearTimeout(timer)
    timer = setTimeout(() => model.send_msg("poll"), model.request.delay)
  }
  model.on("request", ask)
  listen("focus", ask)  // a run may have been deleted in another tab
  ask()

  const runIn = (query) => new URLSearchParams(query).get("run")
  model.on("query", () => {
    const move = runIn(model.query) === runIn(location.search) ? "replaceState" : "pushState"  // Back goes from run to run
    if (model.has_address) history[move](null, "", model.query ? `?${model.query}` : location.pathname)
  })
  listen("popstate", () => model.has_address && model.send_msg({query: location.search.slice(1)}))

  // Bokeh takes a button that is held still for 0.3 s as a long press, and drops the drag or the click that follows.
  Bokeh.require("core/ui_gestures").UIGestures.press_threshold = 2 ** 31 - 1

  model.on("msg:custom", async ({name, content}) => {
    const href = URL.createObjectURL(await (await fetch(`data:application/octet-stream;base64,${content}`)).blob())
    Object.assign(document.createElement("a"), {href, download: name}).click()
    setTimeout(() => URL.revokeObjectURL(href), 60_000)
  })

  listen("keydown", (event) => {
    const plot = view.model.document.get_model_by_id(event.composedPath()[0].dataset?.picture), move = MOVES[event.key]
    if (!plot || !move || event.ctrlKey || event.metaKey || event.altKey) return
    event.preventDefault()
    for (const [range, shift] of [[plot.x_range, move[0]], [plot.y_range, -move[1]]]) {
      const span = range.end - range.start, middle = range.start + (0.5 + shift) * span
      range.setv({start: middle - move[2] * span / 2, end: middle + move[2] * span / 2})
    }
  })

  model.on("remove", () => { clearTimeout(timer); listening.abort() })
}
