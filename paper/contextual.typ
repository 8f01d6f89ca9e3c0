#import "common.typ": *

= Hao, Lattimore and Qin

== The instances and the theorems

Both hard instances have two equally likely contexts, a uniform prior, unit Gaussian noise and a parameter that we call the _gap_.

In the _sparse_ instance, $mu_a = a dot theta$. The first $d$ coordinates of $theta$ form $s$ blocks, each with one entry equal
to the gap and the rest 0, and a last coordinate is $-1$. The first context has an action for every choice of one coordinate from each block. The
second has the zero action, and _probes_ with $plus.minus 1$ in each of the $d$ coordinates and a cost of 1.

In the _graph_ instance, an action observes the outcomes of its neighbors in a _feedback graph_. The first context has $k$ arms that observe only themselves. One
has a mean equal to the gap, and the rest 0. The second has an arm with mean 0, and one with mean $-1$ that observes
every arm. The _independence number_, the most arms with no edge between them, is $beta = k + 1$. The _domination number_, the fewest actions that observe every arm, is $delta = 1$.

In both, the second context has an action with no regret, so conditional IDS never takes the costly one. The theorems concern the worst gap, so let $W$ be a policy's largest mean regret over a grid of gaps.
- _Lower bounds_ (Theorems 5.3 and 6.3). Conditional IDS has $W >= sqrt(T (beta - 2)) slash 16$ on the graph, and $W >= sqrt(T d s) slash 16$ on the sparse instance.
- _Upper bounds_ (Theorems 5.9 and 6.6). For any prior, and up to logarithms, the regret of contextual IDS is at most of order $min(sqrt(beta T), delta^(1 slash 3) T^(2 slash 3))$ on a graph, and $min(sqrt(T d s), s T^(2 slash 3))$ on a sparse problem.
- _Regimes._ So contextual IDS should win where the _relative size_ $x = beta slash T^(1 slash 3)$, or $x = d slash (s T^(1 slash 3))$, is large.

The paper has no experiment on these instances. Ours use the variance gain, $s = 2$ and 200 trials unless we say otherwise.

#plot("sparse_linear", placement: auto)[The sparse instance, with $T = 2000$. Above: regret over time at the largest gap. Below: final regret at each gap.]

#let cell(gap) = row("sparse_linear/regret", d: data.at("sparse_linear/regret").last().d, gap: gap)
#let gaussian = row("mutual_information/kl_less_variance", problem: "gaussian")
At $d = #cell("0.4").d$ and a gap of 0.4, conditional IDS has a regret of #cell("0.4").conditional and contextual
IDS #cell("0.4").contextual. At a gap of 0.1 the order reverses, to #cell("0.1").conditional and
#cell("0.1").contextual, because contextual IDS pays for information that the horizon is too short to use.
Both papers define their ratios with the KL gain. We repeated this grid with it, by quadrature, and every verdict is the same. On the Gaussian problem of
@rv it changes the regret of IDS by #gaussian.difference.

== The lower bounds

Conditional IDS exceeds both lower bounds in every cell. On the graph that singles it out, since contextual
IDS falls below the bound at $k = 4096$. On the sparse instance contextual IDS exceeds the bound too, at every
size that we could afford, so the check does not separate the two.

#plot("graph_feedback")[Left: the graph instance at the gap of its lower bound. Thompson sampling nearly coincides with conditional IDS. Right: random graphs with one context, where the two forms of IDS are the same.]

== The regimes

We ran $T = 250$, 1,000 and 4,000, with gaps a factor $sqrt(2)$ apart. The policies tie
where $x$ is well below 1, and contextual IDS wins in every cell where $x >= 4$. Its $W$ grows like
$sqrt(T)$ at small sizes, and no faster than $T^(2 slash 3)$ at large ones. It still grows slowly with
the size, by less than our threshold of 0.35, which allows for the bound's logarithms. Conditional IDS on the largest
graph grows almost linearly in $T$ and hardly at all in $k$. With about as many
arms as rounds its regret is near the largest possible, so the bound $sqrt(beta T)$ has saturated. We therefore
score its slopes only where $k$, or $d s$, is at most $T slash 4$, and there at every size. Its slopes in $T$ are all near ½. In the size they are near ½
at the large sizes, and steeper at the small ones. Below $d = 32$ that fails our criterion of $0.5 plus.minus 0.15$, though
not the lower bound.

#plot("regime_maps")[$W$ of conditional IDS over $W$ of contextual IDS. Cells to the right of the solid line have $x >= 1$, and of the dashed one $x >= 4$.]

#let exponents = data.at("regimes/exponents")
#let interval(r) = [#r.exponent (#r.low to #r.high)]
#figure(
  listing(
    exponents.chunks(2).map(((a, b)) => (problem: a.problem, variable: a.at("in"), lower: a.claimed, conditional: interval(a), upper: b.claimed, contextual: interval(b))),
    (problem: "Instance", variable: "Growth in", lower: "Lower bound", conditional: "Conditional IDS", upper: "Upper bound", contextual: "Contextual IDS"),
  ),
  caption: [Exponents of $W$, with 95% bootstrap intervals, beside those of the bounds without their logarithms.],
)

The win needs both differences between the rules. With only the optimal policy as its target, the second context still has a ratio of
zero. With only the averaging, a probe says nothing about that context's own optimal action. Either way
the result is that of conditional IDS. A slack of $1 slash sqrt(T)$ removes the loss at the smallest
gaps, shrinks it at intermediate ones, and keeps the win.

#plot("regime_ablation")[The two crossed variants, drawn as hollow markers, lie on the curve of conditional IDS.]

== Domination, sparsity and other priors

We split the revealing arm into $delta = 1$, 4 or 16 arms, each of which observes $k slash delta$ of the others. At $k = 1024$, the $W$
of contextual IDS has a slope of #ours("graph_domination") in $delta$. Without the $k$ self-loops, $delta$ is the
paper's weak domination number, and the slope is #ours("graph_domination_weak"). Both are under the bound's ⅓. In the
sparsity $s$, from 1 to 4 at $d = 24$, the slopes are #ours("sparse_sparsity_conditional") for conditional IDS, against ½, and
#ours("sparse_sparsity_contextual") for contextual IDS, against at most 1.

#plot("rates")[Regret at the worst gap, against the domination number and the sparsity.]

#let constant(variant) = row("any_prior/largest_constant", variant: variant).constant
#let size-slope(id) = data.at("any_prior/slopes").find(r => r.claim == id and r.part.starts-with("search, size")).measured
To test "any prior", we draw priors with random scales and weights, and at one
small size with random hypotheses too. A random ascent then starts from the worst, and fresh trials score its result. Regret is at most
#constant("graph") of the bound, logarithms included, on the graph with the theorem's slack of $2 slash sqrt(T)$. It is at most
#constant("graph_no_slack") without slack, and #constant("sparse") on the sparse problem. So no run comes near a bound. We
also required a slope of at most 0.1 in that fraction, and no slope in $T$ fails. In the size, the slope is
#size-slope("any_prior_graph") on the graph, which is inconclusive, and #size-slope("any_prior_sparse") from $d = 32$ to 128, which
fails. At those sizes the bound is on its $T^(2 slash 3)$ branch and hardly depends on $d$, while regret is still rising towards it. A fraction that
rises does not show that it is unbounded. On the graph, conditional IDS passes the same check, so it separates nothing there.

== The examples and Lemma 6.4

_Under-exploration_ (Example 1) is the graph instance with a gap of 1 and no noise. As claimed, conditional IDS has a regret of $(k - 1) slash 2$ and contextual IDS
about 2. In _over-exploration_ (Example 2), one context has only a free revealing action. The other has $k$ arms with a gap of $1 slash sqrt(T)$, and a revealing action that costs $sqrt(k) slash 2$ gaps.
Conditional IDS does pay that needless cost, but not at the claimed order of $sqrt(T k)$. That is a slope in $k$
of ½, and at $T = 1024$ we measure #ours("over_exploration_rate"). The reason is in the minimizer. With $p = 2$
and no slack, it takes an edge only while $2 rho G <= D$, so that $D - rho G >= D slash 2$. By
convexity $D - rho G$ is at most the least regret. So conditional IDS never expects more than twice the greedy
regret in a round, and here that caps its total at order $sqrt(T)$.

#plot("context_examples")[The two examples. Only the first grows as claimed.]

Lemma 6.4 bounds the least ratio of a sparse problem by $d slash 2$ at $p = 2$, and by $s^2 slash (4 C_min)$ at $p = 3$. Here $C_min$ is the largest minimum eigenvalue of $EE[a a^top]$ that a policy attains. With $d = s = 1$,
actions $plus.minus 1$, $theta = plus.minus 1$ and unit Gaussian noise, both ratios are
#ours("lemma64_square_constant"), against bounds of ½ and ¼. Two steps of the proof fail.

_Inequality (C.4)_ says that the KL gain is at least $2 slash (R^2 + 1)$ times the variance gain, where $R$ bounds the mean rewards.
An outcome is sub-Gaussian with variance proxy $R^2 + 1$, and by the Donsker–Varadhan formula a shift of $epsilon$ in its mean costs a divergence of
at least $epsilon^2 slash (2(R^2 + 1))$. So the 2 should be ½. For $theta = plus.minus R$ the coefficient falls to #ours("lemma64_c4_printed") as
$R$ shrinks, so ½ is tight. The repaired bound on the square ratio is $2 (R^2 + 1) d$, which is 4 above, and holds.

#let cubic(column) = data.at("lemma64/summary").slice(1, 4).map(r => r.at(column)).join(", ", last: " and ")
_The cubic bound_ is proved for information about the current context's optimal action. Step 1 moves the distribution of that action outside the
expectation over contexts, although it depends on the context. On the sparse instance, the context with the probes has a known optimal action, so
they carry no such information. The least cubic ratio is then #cubic("cubic_about_action") at $d = 32$, 128 and 512, which is linear in $d$.
With information about the policy, as the lemma states, it is #cubic("cubic"). We had allowed that a slope of 0.15, and from
$d = 32$ to 128 it has #ours("lemma64_cubic_rate_d32_to_128"). We then added $d = 512$, and the slope
fell to #ours("lemma64_cubic_rate_d128_to_512"). So the stated rate may hold, but this proof does not establish it.

== The neural experiment

#let neural(policy) = row("neural/regret", policy: policy).regret
Contexts are standard normal in 10 dimensions, and a random ReLU network gives the mean rewards of 5 actions, with unit noise. Every policy's posterior is an
ensemble of 10 networks with randomized prior functions. The paper finds that conditional IDS beats Thompson sampling, and that contextual IDS beats both. It does not state the scale of the true network, the prior functions, the batch size or the gain.
We use He initialization for the first, and chose the next two for Thompson sampling on other seeds. We solve the ratio over the last 20 contexts
exactly, with no policy network. So only the order of the curves is comparable.
Where policies cannot be enumerated, our gain is the mean, over the sampled contexts, of the gain about each one's optimal action. That is at most
the gain about the policy. The gain about $theta$, which is at least that, is the other target.

After 50,000 rounds Thompson sampling has a regret of #neural("thompson") and conditional IDS #neural("conditional"). Contextual IDS has #neural("contextual"), or
#neural("contextual_parameter") with $theta$ as its target. Over 10 paired seeds, the advantage of conditional IDS over Thompson sampling is
#ours("neural_ids_beats_thompson"). That of contextual over conditional IDS is #ours("neural_contextual_beats_conditional").replace("-", "−").
So the first published ordering holds, and the second is inconclusive: the seeds differ far more than the two policies do.

#plot("neural")[The neural experiment. The two panels have different scales.]
