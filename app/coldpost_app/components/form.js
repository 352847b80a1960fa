function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties)
  element.append(...children)
  return element
}

function labelled(control, input, ...beside) {
  input.id = control.name
  const top = make("div", {className: "top"}, make("label", {htmlFor: input.id}, control.label))
  if (control.help) {
    const help = make("div", {popover: "auto"}, control.help)
    top.append(make("button", {className: "help", ariaLabel: "Help", title: control.help, popoverTargetElement: help}, "?"), help)
  }
  top.append(...beside)
  return top
}

function textInput(control, send) {
  const input = make("input", {type: "text", spellcheck: false, placeholder: control.placeholder ?? ""})
  let typing = false
  input.oninput = () => { typing = true }
  input.onblur = () => { if (typing) { typing = false; send(input.value) } }
  input.onkeydown = (event) => { if (event.key === "Enter") input.onblur() }
  const draw = ({text = "", invalid = false}) => {
    if (!typing) input.value = text
    input.ariaInvalid = invalid
  }
  return [input, draw]
}

function rangeInput(control, onslide, send) {
  const input = make("input", {type: "range"})
  let sliding = false
  input.oninput = () => { sliding = true; onslide(Number(input.value)) }
  input.onchange = () => { sliding = false; send(Number(input.value)) }
  const draw = ({scale: [min, max, step], act}, value) => {
    if (!sliding) Object.assign(input, {min, max, step, value, disabled: !act})
    return !sliding
  }
  return [input, draw]
}

function group(control, type, send) {
  const inputs = control.options.map(([value]) => make("input", {type, value, name: control.name}))
  const labels = control.options.map(([, label], index) => {
    const [title, more] = label.split("\n")
    return make("label", {}, inputs[index], make("span", {}, title, ...(more ? [make("small", {}, more)] : [])))
  })
  const element = make("div", {className: "options", role: "group", ariaLabel: control.label, title: control.help ?? ""}, ...labels)
  // Not `change`: to pick what is already picked is a choice too. The arrow keys also click.
  for (const input of inputs) input.onclick = () => send(inputs.filter((each) => each.checked).map((each) => each.value).join("; "))
  return [[element], ({text = ""}) => inputs.forEach((each) => { each.checked = text.split("; ").includes(each.value) })]
}

// Each returns its elements, and a function that shows a later description of the same control.
const KINDS = {
  heading: (control) => [[make("h2", {}, control.label)], () => {}],
  note({style = ""}) {
    const note = make("p", {role: /warning|alert/.test(style) ? "alert" : null})
    return [[note], ({label}) => { note.textContent = label }]
  },
  button(control, send) {
    const button = make("button")
    // The second click of a double click would land on whatever the first one brought up.
    button.onclick = (event) => { if (event.detail < 2 && button.ariaDisabled !== "true") send("") }
    // Unlike `disabled`, this keeps the keyboard's place.
    return [[button], ({label, act, help = ""}) => Object.assign(button, {textContent: label, ariaDisabled: !act, title: help})]
  },
  text(control, send) {
    const [input, draw] = textInput(control, send)
    return [[labelled(control, input), input], draw]
  },
  select(control, send) {
    const select = make("select", {}, ...control.options.map(([value, label]) => make("option", {value}, label)))
    select.onchange = () => send(select.value)
    return [[labelled(control, select), select], ({text = ""}) => { select.value = text }]
  },
  radio: (control, send) => group(control, "radio", send),
  toggles: (control, send) => group(control, "checkbox", send),
  slider(control, send) {
    const shown = make("span", {className: "value"}), words = new Map(control.options)
    const say = (value) => { shown.textContent = input.ariaValueText = words.get(String(value)) ?? value }
    const [input, draw] = rangeInput(control, say, (value) => send(String(value)))
    return [[labelled(control, input, shown), input], (now) => draw(now, now.text) && say(now.text)]
  },
  log(control, send) {
    const spelled = (power) => ((value) => value < 1e-3 ? value.toExponential() : String(value))(Number((10 ** power).toPrecision(2)))
    const [exact, drawExact] = textInput(control, send), mark = make("span")
    const [range, drawRange] = rangeInput(control, (power) => { exact.value = spelled(power) }, (power) => send(spelled(power)))
    range.ariaLabel = `${control.label} slider`
    return [[labelled(control, exact, exact), range, make("div", {className: "scale"}, mark)], (now) => {
      if (drawRange(now, now.invalid ? range.value : Math.log10(now.text))) drawExact(now)
      range.ariaValueText = now.text
      const [low, high] = now.scale, [at, label] = now.mark ?? [], place = (at - low) / (high - low)
      mark.textContent = place >= 0 && place <= 1 ? label : ""
      mark.style.left = `${100 * place}%`
    }]
  },
}

export function render({model, el}) {
  const form = Object.assign(el, {className: "form"}), built = new Map()
  let sent = model.state.heard

  function build(control) {
    const shape = JSON.stringify([control.kind, control.options]), old = built.get(control.name)
    if (old?.shape === shape) return old
    const [parts, draw] = KINDS[control.kind](control, (text) => {
      form.ariaBusy = true
      model.send_msg({name: control.name, text, number: ++sent})
    })
    const made = {shape, draw, element: make("div", {}, ...parts)}
    built.set(control.name, made)
    return made
  }

  function draw() {
    if (model.state.heard < sent) return  // it would undo what the user has done since
    form.ariaBusy = false
    const focused = form.getRootNode().activeElement?.id
    const elements = model.state.controls.map((control) => {
      const {element, draw} = build(control)
      element.className = `${control.kind} ${control.style ?? ""}`
      draw(control)
      return element
    })
    for (const child of [...form.children]) if (!elements.includes(child)) child.remove()
    elements.forEach((element, index) => form.children[index] === element || form.insertBefore(element, form.children[index]))
    if (focused) form.getRootNode().getElementById(focused)?.focus({preventScroll: true})
  }
  model.on("state", draw)
  draw()
}
