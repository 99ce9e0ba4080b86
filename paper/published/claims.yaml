# The paper's claims about its two architectures in retrieval, which notebook 11 judges.
# Each is the mean accuracy of `one` side, less that of the same side with the changes in `less`. A side has all the
# paper's lengths and tasks, unless it names some. `needs` is the range, in points, in which the claim holds.
- claim: Flamingo retrieves worse with length
  quantity: mean, 15 min less 2.56 s
  one: {model: flamingo, lengths: [900]}
  less: {lengths: [2.56]}
  needs: {most: 0}
- claim: It is worse by 100 s
  quantity: mean, 100 s less 2.56 s
  one: {model: flamingo, lengths: [100]}
  less: {lengths: [2.56]}
  needs: {most: 0}
- claim: It then stays level
  quantity: mean, 2 h less 15 min
  one: {model: flamingo, lengths: [7200]}
  less: {lengths: [900]}
  needs: {least: -3, most: 3}
- claim: State query falls
  quantity: 15 min less 2.56 s
  one: {model: flamingo, lengths: [900], tasks: [state_query]}
  less: {lengths: [2.56]}
  needs: {most: 0}
- claim: Time ranges stay hard
  quantity: Flamingo's three range tasks, less chance
  one: {model: flamingo, tasks: [localization, comparison, multi_hop]}
  less: {model: chance}
  needs: {most: 3}
- claim: ITFormer is below a random guess
  quantity: mean to 100 s, less chance
  one: {model: itformer, lengths: [2.56, 10, 100]}
  less: {model: chance}
  needs: {most: 0}
- claim: Its accuracy is flat
  quantity: mean, 100 s less 2.56 s
  one: {model: itformer, lengths: [100]}
  less: {lengths: [2.56]}
  needs: {least: -3, most: 3}
