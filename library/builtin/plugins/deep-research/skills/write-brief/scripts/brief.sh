#!/bin/sh
exec kraal-research brief
