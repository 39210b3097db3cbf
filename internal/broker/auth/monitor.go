package auth

// Monitor checks that the client is an admin or a monitor. What completes "may".
func (id *Identity) Monitor(what string) error {
	rights, err := id.Rights()
	if err != nil {
		return err
	}
	return rights.Monitor(what)
}
