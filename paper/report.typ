#import "common.typ": *

#set document(title: "[Re] Information-directed sampling, with and without contexts", author: "The infodirected project", date: none)
#set page(paper: "a4", margin: (x: 1.9cm, y: 1.9cm), numbering: "1")
#set text(10pt)
#show " ± ": "\u{a0}±\u{a0}"
#set par(justify: true, leading: 0.55em, spacing: 0.95em)
#set heading(numbering: "1.1")
#set figure(gap: 0.4em)
#show figure.caption: set text(8.5pt)
#show figure.where(kind: table): set figure.caption(position: top)

#align(center)[
  #text(17pt, weight: "bold")[\[Re\] Information-directed sampling, with and without contexts]

  The infodirected project
]

#pad(x: 1.2cm)[
  *Abstract.* We reimplement information-directed sampling (IDS), and test the claims of Russo and
  Van Roy @rv and of Hao, Lattimore and Qin @hlq. Each distinct statement or printed value gets one verdict.
  Apart from the linear results of @rv, #count-published("holds") hold,
  #count-published("fails") fail and #count-published("inconclusive") are inconclusive. Of the linear results,
  #count-published("holds", linear: true) hold and #count-published("fails", linear: true) fail under the prior
  that arXiv v4 states, and all hold under a prior variance of 1, which we chose afterwards. No proposition of @rv fails.
  On the graph and sparse problems of @hlq we find the predicted regimes, but not the rate of
  over-exploration or the constants of its Lemma 6.4. We then compare IDS with more recent policies on six problems
  (@ranking). It does not always win: the optimistic Gittins index has less regret on the Gaussian and linear problems of @rv,
  and the regret of IDS has a heavier tail than that of Thompson sampling. We give an exact minimizer for the contextual
  ratio, and numerical methods that make a decision on ten Bernoulli arms
  #row("peer", Interface: "Agent").at("Times faster") times faster than a public implementation does.
]

#include "method.typ"
#include "russo_van_roy.typ"
#include "contextual.typ"
#include "baselines.typ"

= Every claim

#let counts = (holds: "Hold", fails: "Fail", inconclusive: "Inconclusive", adjusted: "Adjusted", control: "Controls")
#show figure: set block(breakable: true)
#set par(justify: false)
The file `claims.csv` beside this report lists every check.

#figure(
  listing(data.topics, (topic: "Topic", ..counts, supplementary: "Supplementary"), align: (left, ..(right,) * 6)),
  caption: [Published statements by verdict, then the checks of each other kind that hold. In all, #count-holding("adjusted") adjusted
    checks hold, and #count-holding("control") controls break their check.],
)

#figure(
  listing(data.scoreboard.filter(r => r.paper != "ours"), (statement: "Statement", ..counts, control_description: "Control"), align: (left, ..(right,) * 5, left), size: 7.5pt),
  caption: [The same counts for each group of published statements, with the case that must break its check.],
)

#figure(
  listing(
    data.claims.filter(r => r.verdict != "holds").sorted(key: r => (r.kind != "published", r.kind)),
    (claim: "Check", kind: "Kind", expected: "Expected", measured: "Measured", verdict: "Verdict"),
    size: 7.5pt,
  ),
  caption: [Every check that does not hold. "Resampled" is the 99.7% interval of @protocol.],
)
#set par(justify: true)

= Misprints and gaps

These use each paper's own symbols.

*In the 2014 appendix of @rv.* Algorithm 1 swaps its loop indices, writes $1 - q$ for $1 - q'$, and has no
answer for one action. Algorithm 3 divides by zero for an action that is optimal in no sample. Section C.2 has
$overline(F)_i$ for $F_i$, and an unresolved reference for equation 7. Section D.1 has $g compose h$ for
$f compose h$, and "maximizes" for minimizes. Section D.3 has $Gamma = Psi^2$ for $Psi = Gamma^2$.
Proposition 6 counts its components from 0.

*In the experiments of @rv.* GP-UCB is given a failure probability of 0, and we use 1. The Gaussian regret of the knowledge
gradient, and of GP-UCB, is printed with two different values. The text gives the long run $10^4$ rounds, and
its figure $10^5$. The Lai–Robbins constant is printed as a ratio of sums, and plotted as a sum of ratios. Both reverse the arguments of the KL divergence: the constant is
#ours("asymptotic_lai_robbins"). The Gaussian algorithm has $sigma_j$ for $sigma_j^2$ in step 16. The examples print $log(d slash 2)$ for $log 2$, and $1 - 1 slash m$ for
$1 - m slash n$. We redraw the linear features in each trial, and reuse the Gaussian tuning of GP-UCB for them.

*In @hlq.* The last entry of the sparse $theta$ is printed as $+1$, and must be $-1$ for the probes to be costly.

= Limits

These parts of @rv are untested, numbered as in arXiv v4:
- the lower bounds that it cites, and so the order optimality of its bounds; the extension to sub-Gaussian rewards;
- Propositions 8 and 9 (pure exploration), 10 (information about the whole model) and 11 (the tunable rule);
- the steps of its proofs: Proposition 12, Fact 3, and Fact 2 other than as the inequality between the two gains;
- Examples 2 and 3, on which the knowledge gradient never learns, and that policy's linear regret on Bernoulli arms;
- UCB algorithms on the four examples, and the assortment with noise. Without noise we break ties towards the paper's
  optimal assortment, by a penalty of $10^(-6)$. The examples' ratios are checked at one size each;
- that IDS attains the Lai–Robbins bound, and that Thompson sampling sometimes has a nearly minimal ratio, which are conjectures;
- that 0.9 is the best constant for tuned GP-UCB; the printed standard errors; and the remarks that one policy is "competitive" with or "similar" to another.

The long-horizon values of @rv, four of its linear means, its Bernoulli mean with the variance gain, and the values of @klvs were read from figures. We allow nothing for the
error of reading them, and test no other point of the curves. At $10^5$ rounds we have too few trials to see events rarer than about one in a thousand.

These parts of @hlq are untested:
- the generic bound of Theorem 4.4, other than through its two applications; Lemmas 5.5, 5.7, 5.8 and 6.5; and Remarks 4.3, 5.4 and 5.10;
- the dependence on the number of contexts, which is 2 in both instances, and on $C_min$ and $R$;
- the $O(sqrt(T))$ regret of contextual IDS in Example 2, which we run at one horizon;
- the actor-critic method of section 7, whose equation 7.1 sums squared regrets where equation 4.3 squares their mean.

Across sizes, our random priors vary only the scale and the weights of the hard instances' hypotheses. Our graph instance leaves out an arm that is never optimal, and charges 1 for revealing in place of 1 less
the gap. Our probes are the rows of a Hadamard matrix, with random column signs, and their negatives, in place of
the whole hypercube. The values of @bf and of the neural experiment get no verdict each: we have fewer trials than the first, and another scale than the second. The linear, logistic and spike-and-slab gains are estimates, the last a rough one in 100 dimensions, and the Gibbs sampler was
compared with enumeration only in ten dimensions. The tolerances for the rates of Lemma 6.4 and for "about 2" are our own. Those rates are checked on one family of priors, on which the square ratio is far from its bound.

Of @gf and @hlw we could open only the abstract and the start of the introduction. The index follows its first author's code @gittins-code. The constants of explore-then-commit are
not checked against the text of @hlw.

`make reproduce` rebuilds this report, and every measured number in it, from a fresh clone.

#set text(8.5pt)
#bibliography("references.bib", title: [References], style: "springer-basic")
