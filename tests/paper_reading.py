"""The paper's equations for one example, in loops over words and sentences. It shares only weights with the model."""

from types import SimpleNamespace

import torch


def softmax(scores):
    exponentials = torch.stack(list(scores)).exp()
    return exponentials / exponentials.sum()


def weighted_sum(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def lstm(module, inputs, hidden=None, cell=None):
    if hidden is None:
        hidden = cell = torch.zeros(module.hidden_size)
    states = []
    for x in inputs:
        gates = module.weight_ih_l0 @ x + module.bias_ih_l0 + module.weight_hh_l0 @ hidden + module.bias_hh_l0
        i, f, g, o = gates.chunk(4)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        hidden = o.sigmoid() * cell.tanh()
        states.append(hidden)
    return states


def bilstm(module, inputs):
    pairs = zip(lstm(module.forwards, inputs), lstm(module.backwards, inputs[::-1])[::-1], strict=True)
    return [torch.cat(pair) for pair in pairs]


def co_attention(model, h_q, h_sentences):
    if model.config.sentence_pooling == "mean":
        return sum(h_q) / len(h_q), [sum(h_s) / len(h_s) for h_s in h_sentences]
    u, m_q, m_s = model.pooling.affinity.weight.T, 0, []
    for h_s in h_sentences:
        o = [[(q @ u @ s).tanh() for s in h_s] for q in h_q]  # Eq. 1
        alpha_q = softmax(max(row) for row in o)  # Eq. 2
        alpha_s = softmax(max(column) for column in zip(*o, strict=True))  # Eq. 3
        m_q = m_q + weighted_sum(alpha_q, h_q) / len(h_sentences)  # Eq. 4
        m_s.append(weighted_sum(alpha_s, h_s))  # Eq. 5
    return m_q, m_s


def attentive(unit, m_s, m_q):
    return softmax(unit.score.weight[0] @ (unit.match.weight @ s * m_q).tanh() for s in m_s)  # Eq. 6-7


def mar(unit, m_s, m_q, share):
    weights = []
    for i, s in enumerate(m_s):
        sim_1 = s @ unit.question_similarity.weight @ m_q  # Eq. 10
        e = [(s @ unit.sentence_similarity.weight @ other).tanh() for j, other in enumerate(m_s) if j != i]  # Eq. 11
        sim_2 = max(softmax(e)) if e else 0  # Eq. 12
        weights.append((share * sim_1 + (1 - share) * sim_2).sigmoid())  # Eq. 9, 13
    return torch.stack(weights)


def inference(model, m_s, m_q):
    config, module = model.config, model.inference
    hops, hop_weights = [], []
    for number, hop in enumerate(module.hops):  # Eq. 14-16
        refined, scale = bilstm(hop.refine, m_s), 1
        if number == 0 or config.later_hops == "attentive":
            weights, scale = attentive(hop.unit, refined, m_q), len(m_s) if config.scale_attentive_hops else 1
        else:
            weights = mar(hop.unit, refined, m_q, config.mar_weight)
        m_s = [scale * weight * s for weight, s in zip(weights, refined, strict=True)]  # Eq. 8, 13
        hops.append(m_s)
        hop_weights.append(weights)
    if len(hops) < 2 or config.hop_aggregation == "last":
        z = m_s
    elif config.hop_aggregation == "mean":
        z = [sum(own) / len(own) for own in zip(*hops, strict=True)]
    else:
        w, omega = module.aggregate.project.weight, module.aggregate.score.weight[0]
        z = [
            weighted_sum(softmax(omega @ (w @ m).tanh() for m in own), own) for own in zip(*hops, strict=True)
        ]  # Eq. 17-18
    return [module.normalize(s) for s in z], m_s, hop_weights


def score(scorer, h, s_t, covered=0):
    """Eq. 19, 21 and the inside of Eq. 23."""
    coverage = 0 if scorer.coverage is None else scorer.coverage * covered
    query = scorer.queries.weight @ s_t + scorer.queries.bias
    if not hasattr(scorer, "omega"):
        return (h @ query + coverage).sum()
    return scorer.omega @ (scorer.key.weight @ h + query + coverage).tanh()


def word_attention(module, states, s_t, coverage, words, written):
    scores = [score(module.scorer, h, s_t, covered) for h, covered in zip(states, coverage, strict=True)]
    if module.continuation:
        for length, bonus in enumerate(module.continuation.size(s_t), start=1):
            scores = [
                e + bonus * (i >= length and words[i - length : i] == written[-length:]) for i, e in enumerate(scores)
            ]
    return softmax(scores)


def read(model, question, sentences, answer):
    """All three are token ids."""
    config, backbone, generator = model.config, model.backbone, model.generator
    document = [token for sentence in sentences for token in sentence]
    sentence_of = [k for k, sentence in enumerate(sentences) for _ in sentence]

    def folded(tokens):
        return model.spellings.folded_ids[tokens].tolist()

    def embedded(tokens, other):
        mark = model.word_match.vector if config.word_match else 0
        return [backbone.embeddings.weight[t] + mark * (folded([t])[0] in folded(other)) for t in tokens]

    h_q = bilstm(backbone.encoder, embedded(question, document))
    h_sentences = [bilstm(backbone.encoder, embedded(sentence, question)) for sentence in sentences]
    h_d = [h for h_s in h_sentences for h in h_s]
    m_q, m_s = co_attention(model, h_q, h_sentences)
    z, last_hop, hop_weights = inference(model, m_s, m_q)

    hidden, cell = backbone.bridge(torch.cat([m_q, sum(last_hop) / len(last_hop)])).chunk(2)
    previous = [config.decoder_start_token_id, *answer[:-1]]
    coverage = {"question": torch.zeros(len(question)), "document": torch.zeros(len(document))}
    steps, nll, coverage_loss = [], 0, 0
    k_q, k_d = h_q, h_d
    if memory := generator.memory:
        k_q = [memory.question(h) for h in h_q]
        k_d = [memory.document(h) + memory.sentence(z[k]) for h, k in zip(h_d, sentence_of, strict=True)]
    for t, s_t in enumerate(lstm(backbone.decoder, backbone.embeddings.weight[previous], hidden.tanh(), cell)):
        written = folded(previous[: t + 1])
        alpha_q = word_attention(
            generator.question_attention, k_q, s_t, coverage["question"], folded(question), written
        )
        alpha_d = word_attention(
            generator.document_attention, k_d, s_t, coverage["document"], folded(document), written
        )
        gate_scores = torch.stack([score(generator.gate_scorer, z_k, s_t) for z_k in z])
        beta = gate_scores.sigmoid() if config.sentence_gate == "sigmoid" else softmax(gate_scores)  # Eq. 23
        gated = alpha_d * beta[sentence_of] / (alpha_d * beta[sentence_of]).sum()  # Eq. 24
        features = torch.cat([s_t, weighted_sum(alpha_q, k_q), weighted_sum(gated, k_d)])  # Eq. 25
        if generator.feed_forward:
            features = torch.cat([features, generator.feed_forward(features).clamp_min(0)])
        rho = softmax(generator.pointer(features)) if config.copy_views else torch.ones(1)  # Eq. 31
        p = rho[0] * softmax(backbone.head(generator.answer(features)))  # Eq. 26-27

        attention, words = {"question": alpha_q, "document": gated}, {"question": question, "document": document}
        repeated = {view: sum(map(min, attention[view], coverage[view])) for view in attention}
        for view, weight in zip(config.copy_views, rho[1:], strict=True):
            for token, alpha in zip(words[view], attention[view], strict=True):
                p[token] += weight * alpha  # Eq. 28-30, 32
            if config.coverage == "multi_view":
                coverage_loss += weight / rho[1:].sum() * repeated[view] / len(answer)  # Eq. 33
        if config.coverage == "original":
            coverage_loss += repeated["document"] / len(answer)
        nll -= p[answer[t]].log() / len(answer)
        coverage = {view: coverage[view] + attention[view] for view in attention}
        steps.append((alpha_q, gated, beta, rho, p))

    names = ("question_attention", "document_attention", "sentence_gates", "view_weights", "probabilities")
    return SimpleNamespace(
        **{name: torch.stack(values) for name, values in zip(names, zip(*steps, strict=True), strict=True)},
        question_states=torch.stack(h_q),
        document_states=torch.stack(h_d),
        question=m_q,
        sentence_states=torch.stack(z),
        hop_weights=hop_weights,
        coverage_loss=float(coverage_loss),
        loss=float(nll + config.coverage_weight * coverage_loss),  # Eq. 34
    )
