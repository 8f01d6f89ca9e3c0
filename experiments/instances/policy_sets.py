"""Policy sets that several studies share, as dictionaries from policy label to policy.

The order matters: a summary reports each policy's paired difference from the first.
"""

import infodirected as ids

IDS_AND_THOMPSON = {"ids": ids.IDS(), "thompson": ids.Thompson()}

# Russo and Van Roy's policies for independent Gaussian arms and for the linear problem.
GAUSSIAN_POLICIES = {
    "ids": ids.IDS(),
    "thompson": ids.Thompson(),
    "bayes_ucb": ids.BayesUCB(),
    "gp_ucb": ids.GPUCB(),
    "gp_ucb_tuned": ids.GPUCB(tuning=0.9),
    "knowledge_gradient": ids.KnowledgeGradient(),
}

# The two forms of IDS that Hao, Lattimore and Qin compare.
IDS_VARIANTS = {"conditional": ids.IDS(), "contextual": ids.ContextualIDS()}
CONTEXTUAL_POLICIES = {**IDS_VARIANTS, "thompson": ids.Thompson()}
# For rounds with fresh features, where the optimal policy cannot be enumerated.
BOTH_TARGETS = {
    **IDS_VARIANTS,
    "contextual_parameter": ids.ContextualIDS(target="parameter"),
    "thompson": ids.Thompson(),
}
