#let data = json("results.json")
#let row(name, ..fields) = data.at(name).find(
  r => fields.named().pairs().all(((key, value)) => r.at(key) == value),
)
#let claim(id) = row("claims", claim: id)
#let ours(id) = claim(id).measured
#let theirs(id) = claim(id).expected
// The leading value of a field, without the note that follows a semicolon.
#let estimate(id) = ours(id).split(";").first()
#let printed(id) = theirs(id).split(";").first()
// The number of published statements with `verdict`, among the two papers' linear results or among their others.
#let count-published(verdict, linear: false) = data.topics.filter(
  r => r.topic.ends-with("linear results") == linear and not r.topic.starts-with("Other papers"),
).map(r => int(r.at(verdict))).sum(default: 0)
#let count-holding(kind) = {
  let rows = data.claims.filter(r => r.kind == kind)
  [#rows.filter(r => r.verdict == "holds").len() of #rows.len()]
}
#let plot(name, caption, placement: none) = figure(
  image("/figures/" + name + ".png", width: 100%), caption: caption, placement: placement,
)
#let listing(rows, columns, align: left, size: 8.5pt) = {
  set text(size)
  show "_": "_\u{200b}" // a long claim id can break after an underscore
  table(
    columns: columns.len(), align: align, stroke: none, inset: (x: 5pt, y: 2.2pt),
    table.hline(), table.header(..columns.values().map(strong)), table.hline(stroke: 0.5pt),
    ..rows.map(r => columns.keys().map(key => r.at(key))).flatten(), table.hline(),
  )
}
