package control

// None is the arguments or the result of an op that has none.
type None struct{}

// Identity is what an app's functions know from their settings.
type Identity struct {
	App string `json:"app"`
	// Worker is the name of the function that runs leases, which takes a tenant id if Tenants is set.
	Worker  string `json:"worker"`
	Tenants bool   `json:"tenants"`
}

// Identify asks which app this is. It touches nothing.
var Identify = Op[None, Identity]{"identify", Reader}
