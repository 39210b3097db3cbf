package wire

// LeaderAddress is what a node's own clients dial, whose connections it forwards to a leader. No real host can have it.
const LeaderAddress = "leader.invalid:1"
