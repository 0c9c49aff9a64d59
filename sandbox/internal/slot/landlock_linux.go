package slot

import (
	"errors"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

func newLandlock(wire.Setup) (jail, error) { return nil, errors.ErrUnsupported }
