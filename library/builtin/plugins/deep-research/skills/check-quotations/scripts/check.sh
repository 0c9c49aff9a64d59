#!/bin/sh
exec kraal-research check
